//! Finds slips of names in Lua: a global that nothing defines, and a function that a library lacks.

mod globals;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use self::globals::{Globals, Use};
use super::Findings;
use crate::engines::{dialect, script_of};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Bundle, Store};
use crate::node::{Module, Node};
use crate::runtime::{Options, Runtime};
use crate::value::{Map, Value};

/// A node that gives each global's name, and for a library the names in it. Asking the sandbox
/// itself leaves no list to keep up to date.
const LISTER: &str = "## fetch
```lua
local names = {}
for name, value in pairs(_G) do
  local is_library = type(value) == 'table' and name ~= '_G' and name ~= 'config'
    and name ~= 'context' and name ~= 'graph'
  names[name] = is_library and dict.keys(value)
end
names['context.registry'] = dict.keys(context.registry)
result = names
```
";

pub(super) struct Names<'r> {
    runtime: &'r Runtime,
    /// What [`LISTER`] gives.
    built_in: Map,
    /// By name. A module that is absent or doesn't compile has `None`.
    modules: BTreeMap<String, Option<Globals>>,
    /// The fences that load modules, each with the names of all that it reaches.
    loaders: Vec<(Globals, BTreeSet<String>)>,
}

impl<'r> Names<'r> {
    pub async fn new(runtime: &'r Runtime) -> Result<Self> {
        let mut bundle = Bundle::default();
        bundle.add_node(Node::parse(
            "names",
            LISTER.as_bytes(),
            &Default::default(),
            dialect,
        )?);
        let lister = Options::new("").detach().over(bundle);
        let listed = lister.call("names", Map::new()).await?.into_data();
        Ok(Self {
            runtime,
            built_in: listed.as_map().cloned().unwrap_or_default(),
            modules: BTreeMap::new(),
            loaders: Vec::new(),
        })
    }

    pub async fn check_node(&mut self, node: &Node, found: &mut Findings) {
        for fence in node.fences().iter().filter(|it| it.type_name == "lua") {
            let Some(script) = fence.script() else {
                continue;
            };
            if self.runtime.checker().compile(node, fence).await.is_err() {
                continue;
            }
            let own = Globals::of(&script);
            let reached = self.load(own.modules.clone());
            let beside: Vec<_> = self.globals_of(&reached).chain([&own]).collect();
            for (slip, used, is_certain) in self.slips(&own, &beside) {
                found.add(Err(slip.on_line(used.line)), !is_certain);
            }
            if !reached.is_empty() {
                self.loaders.push((own, reached));
            }
        }
    }

    /// Checks the modules that the nodes so far have loaded, or else all that the folder has.
    pub fn check_modules(mut self, is_whole_folder: bool, found: &mut Findings) {
        if let (true, Store::Folder(folder)) = (is_whole_folder, self.runtime.store()) {
            self.load(modules_in(&folder.root().join("lib"), ""));
        }
        for name in Vec::from_iter(self.modules.keys().cloned()) {
            let reached = self.load(vec![name.clone()]);
            let (Some(own), Ok(file)) = (&self.modules[&name], Module::file_of(&name)) else {
                continue;
            };
            // It shares its globals with each fence that loads it, and with that fence's modules.
            let mut beside: Vec<_> = self.globals_of(&reached).collect();
            for (fence, modules) in self.loaders.iter().filter(|it| it.1.contains(&name)) {
                beside.extend(self.globals_of(modules).chain([fence]));
            }
            for (slip, used, is_certain) in self.slips(own, &beside) {
                // Code that isn't checked here may load another module first, which defines it.
                let mut all = self.modules.values().flatten();
                let may_exist = !is_certain || all.any(|it| it.defined.contains(&used.path));
                found.add(
                    Err(slip.context(format_args!("{file}:{}", used.line))),
                    may_exist,
                );
            }
        }
    }

    fn globals_of<'s>(&'s self, names: &'s BTreeSet<String>) -> impl Iterator<Item = &'s Globals> {
        names.iter().filter_map(|name| self.modules[name].as_ref())
    }

    /// Reads these modules and those that they load, and gives the names of all.
    fn load(&mut self, mut pending: Vec<String>) -> BTreeSet<String> {
        let (runtime, mut reached) = (self.runtime, BTreeSet::new());
        while let Some(name) = pending.pop() {
            if reached.insert(name.clone()) {
                let globals = self.modules.entry(name).or_insert_with_key(|name| {
                    runtime.checker().compile_module(name).ok()?;
                    let module = runtime.store().module(name).ok()?;
                    Some(Globals::of(&script_of(&module)))
                });
                pending.extend(globals.iter().flat_map(|it| it.modules.clone()));
            }
        }
        reached
    }

    /// Each slip with its use, and whether it is certain to fail there. `beside` is all the code
    /// that may share the globals, `own` included.
    fn slips<'g>(&self, own: &'g Globals, beside: &[&Globals]) -> Vec<(Error, &'g Use, bool)> {
        let is_defined = |path: &_| beside.iter().any(|it| it.defined.contains(path));
        let is_dynamic = beside.iter().any(|it| it.is_dynamic);
        let slip = |used: &'g Use| {
            let (global, field) = &used.path;
            if is_defined(&used.path) || is_defined(&(global.clone(), None)) {
                return None;
            }
            let (error, may_exist) = match (self.built_in.get(global), field) {
                (None, None) => (self.undefined(global, beside), is_dynamic),
                (Some(Value::List(members)), Some(field)) => {
                    let is_extended = beside.iter().any(|it| it.extensible.contains(global));
                    (lacking(global, field, members)?, is_dynamic || is_extended)
                }
                _ => return None,
            };
            Some((error, used, used.is_needed && !may_exist))
        };
        own.uses.iter().filter_map(slip).collect()
    }

    fn undefined(&self, name: &str, beside: &[&Globals]) -> Error {
        let own = beside
            .iter()
            .flat_map(|it| it.defined.iter().map(|it| &it.0).chain(&it.locals));
        let own: BTreeSet<_> = own.map(String::as_str).collect();
        let error = ErrorKind::BadNode.because(format!("nothing defines the global `{name}`"));
        if own.contains(name) {
            return error
                .with_hint("a `local` is known only below its declaration, and inside its block");
        }
        let has_it = |library: &&str| {
            let members = self.built_in.get(library).and_then(Value::as_list);
            members.is_some_and(|it| it.contains(&name.into()))
        };
        if let Some(library) = ["table", "string", "math"].into_iter().find(has_it) {
            return error.with_hint(format!("did you mean `{library}.{name}`?"));
        }
        (error.with_hint(format!("the sandbox has no `{name}`")))
            .suggest(name, self.built_in.keys().chain(own))
    }
}

/// The error for a function, unless it is among its library's members.
fn lacking(library: &str, name: &str, members: &[Value]) -> Option<Error> {
    let members: BTreeSet<_> = members.iter().filter_map(Value::as_str).collect();
    (!members.contains(name)).then(|| super::functions::no_function(library, name, members))
}

/// The names of the Lua modules under a folder. Links to folders aren't followed.
fn modules_in(folder: &Path, prefix: &str) -> Vec<String> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type().is_ok_and(|it| it.is_dir()) {
            names.extend(modules_in(&entry.path(), &format!("{name}.")));
        } else {
            names.extend(name.strip_suffix(".lua").map(String::from));
        }
    }
    names
}
