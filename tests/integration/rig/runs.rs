use super::{Server, Value, eventually};

impl Server {
    /// Queues a background run, and gives its id.
    #[track_caller]
    pub fn start_run(&self, target: &str, params: Value) -> String {
        let reply = self.call(&format!("{target}?_background=true"), params);
        assert_eq!(reply.status, 202, "{reply:?}");
        reply.field("run")["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn run(&self, id: &str) -> Value {
        self.get(&format!("/api/runs/{id}")).field("run")
    }

    /// The run, once it has ended.
    #[track_caller]
    pub fn ended(&self, id: &str) -> Value {
        self.get(&format!("/api/runs/{id}?wait=50s")).field("run")
    }

    /// The run, once its field has this value.
    #[track_caller]
    pub fn run_with(&self, id: &str, field: &str, value: Value) -> Value {
        eventually(field, || {
            Some(self.run(id)).filter(|run| run[field] == value)
        })
    }

    #[track_caller]
    pub fn runs(&self, query: &str) -> Vec<Value> {
        serde_json::from_value(self.get(&format!("/api/runs?{query}")).field("runs")).unwrap()
    }
}
