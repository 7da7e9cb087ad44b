//! Starts each job once the steps before it have succeeded, so many at a time.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;

use tokio::task::{Id, JoinError, JoinSet};

use super::journal::{History, Journal};
use super::preflight::Prepared;
use super::{Executor, Job, Outcome, Status};
use crate::error::{ErrorKind, Result};
use crate::plan::{random_name, references};
use crate::value::{Map, Value};

/// Called after each job with the number finished, the total, and a line about that job.
pub(super) type Progress = dyn Fn(usize, usize, &str) + Sync;

/// The position of a step, and of one of its targets.
type Slot = (usize, usize);

pub(super) struct Schedule<'a> {
    executor: &'a Executor<'a>,
    steps: &'a [Prepared<'a>],
    journal: Option<Arc<Journal>>,
    history: History,
    progress: &'a Progress,
    /// Sets this application's jobs apart from those of any other.
    run: String,
    states: Vec<State>,
    /// The data of the steps that have succeeded and that others wait for, by id.
    data: Map,
    /// Steps that wait for nothing more.
    released: VecDeque<usize>,
    ready: VecDeque<(Slot, Arc<Map>)>,
    running: JoinSet<Outcome>,
    slots: HashMap<Id, Slot>,
    done: usize,
    total: usize,
}

struct State {
    steps_awaited: usize,
    /// The first step before it that didn't succeed.
    blocker: Option<usize>,
    outcomes: Vec<Option<Outcome>>,
    outcomes_awaited: usize,
}

impl<'a> Schedule<'a> {
    pub fn new(
        executor: &'a Executor<'a>,
        steps: &'a [Prepared<'a>],
        journal: Option<Journal>,
        history: History,
        progress: &'a Progress,
    ) -> Result<Self> {
        let state = |prepared: &Prepared<'_>| State {
            steps_awaited: prepared.step.outline.depends_on.len(),
            blocker: None,
            outcomes: vec![None; prepared.targets.len()],
            outcomes_awaited: prepared.targets.len(),
        };
        let is_first = |&at: &usize| steps[at].step.outline.depends_on.is_empty();
        Ok(Self {
            executor,
            steps,
            journal: journal.map(Arc::new),
            history,
            progress,
            run: random_name()?,
            data: Map::new(),
            released: (0..steps.len()).filter(is_first).collect(),
            ready: VecDeque::new(),
            running: JoinSet::new(),
            slots: HashMap::new(),
            done: 0,
            total: steps.iter().map(|step| step.targets.len()).sum(),
            states: steps.iter().map(state).collect(),
        })
    }

    /// The outcomes, by step and by target.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Vec<Vec<Outcome>> {
        let mut stop = pin!(stop);
        let mut is_stopped = false;
        loop {
            while let Some(step) = self.released.pop_front() {
                self.release(step);
            }
            while !is_stopped
                && self.running.len() < self.executor.forks
                && let Some((slot, inputs)) = self.ready.pop_front()
            {
                self.start(slot, inputs);
            }
            tokio::select! {
                biased;
                () = &mut stop, if !is_stopped => {
                    is_stopped = true;
                    self.running.abort_all();
                }
                ended = self.running.join_next_with_id() => match ended {
                    Some(ended) => self.collect(ended),
                    None => break,
                },
            }
        }
        let never_started = || {
            Status::Skipped.because(ErrorKind::Unavailable.because("the plan was stopped first"))
        };
        let settle = |outcome: Option<Outcome>| outcome.unwrap_or_else(never_started);
        let of_step = |state: State| state.outcomes.into_iter().map(settle).collect();
        self.states.into_iter().map(of_step).collect()
    }

    /// Queues a step's jobs, but for those whose outcome is settled without running.
    fn release(&mut self, at: usize) {
        let Prepared { step, targets, .. } = &self.steps[at];
        let limit = self.executor.site.limits().output_size;
        let inputs = match self.states[at].blocker {
            Some(blocker) => {
                let id = &self.steps[blocker].step.outline.id;
                let message = format!("it depends on the step `{id}`, which didn't succeed");
                Err(Status::Skipped.because(ErrorKind::Unavailable.because(message)))
            }
            None => references::fill(&step.outline.inputs, &self.data, limit)
                .map(Arc::new)
                .map_err(Outcome::from),
        };
        for (position, target) in targets.iter().enumerate() {
            let is_rejoined = inputs.is_ok() && self.job_to_rejoin((at, position)).is_some();
            let verdict = self.history.verdict(step, target.name());
            match (verdict.filter(|_| !is_rejoined), &inputs) {
                (Some(earlier), _) => self.record((at, position), earlier),
                (None, Err(outcome)) => self.record((at, position), outcome.clone()),
                (None, Ok(inputs)) => self.ready.push_back(((at, position), inputs.clone())),
            }
        }
    }

    /// The id of an earlier application's job whose location may know what became of it.
    fn job_to_rejoin(&self, (at, position): Slot) -> Option<&str> {
        let prepared = &self.steps[at];
        let host = prepared.targets[position].name();
        let unknown = self.history.unknown_job(prepared.step, host);
        unknown.filter(|_| prepared.location.keeps_records())
    }

    fn start(&mut self, slot: Slot, inputs: Arc<Map>) {
        let prepared = &self.steps[slot.0];
        let earlier = self.job_to_rejoin(slot).map(str::to_owned);
        let is_rejoined = earlier.is_some();
        let job = Job {
            id: earlier.unwrap_or_else(|| format!("{}-{}-{}", self.run, slot.0, slot.1)),
            step: prepared.step.outline.id.clone(),
            tool: prepared.step.tool.clone(),
            host: prepared.targets[slot.1].host.clone(),
            inputs,
            execution: prepared.step.execution.clone(),
            texts: prepared.texts.clone(),
        };
        let (journal, location) = (self.journal.clone(), prepared.location.clone());
        let task = self.running.spawn(async move {
            if let Some(journal) = &journal
                && let Err(error) = journal.record(&job, None).await
            {
                return error.into();
            }
            let outcome = match is_rejoined {
                true => location.rejoin(&job).await,
                false => location.run(&job).await,
            };
            if let Some(journal) = &journal
                && let Err(error) = journal.record(&job, Some(&outcome)).await
            {
                tracing::error!(step = job.step, host = job.host_name(), "{error}");
            }
            outcome
        });
        self.slots.insert(task.id(), slot);
    }

    fn collect(&mut self, ended: Result<(Id, Outcome), JoinError>) {
        let id = ended.as_ref().map_or_else(JoinError::id, |(id, _)| *id);
        if let Some(slot) = self.slots.remove(&id) {
            let location = &self.steps[slot.0].location;
            let outcome = ended.map_or_else(|_| location.cut_off(), |(_, outcome)| outcome);
            self.record(slot, outcome);
        }
    }

    fn record(&mut self, (at, position): Slot, outcome: Outcome) {
        let prepared = &self.steps[at];
        let (step, host) = (&prepared.step.outline.id, prepared.targets[position].name());
        let status = outcome.status.name();
        tracing::debug!(step, host, status, "ended");
        self.done += 1;
        let host = host.map(|host| format!(" on {host}")).unwrap_or_default();
        (self.progress)(self.done, self.total, &format!("{step}{host}: {status}"));

        let state = &mut self.states[at];
        state.outcomes[position] = Some(outcome);
        state.outcomes_awaited -= 1;
        if state.outcomes_awaited == 0 {
            self.finish(at);
        }
    }

    fn finish(&mut self, at: usize) {
        let dependents = &self.executor.plan.dependents[at];
        let outcomes = || self.states[at].outcomes.iter().flatten();
        let succeeded = outcomes().all(|outcome| outcome.status == Status::Ok);
        if succeeded && !dependents.is_empty() {
            let Prepared { step, targets, .. } = &self.steps[at];
            let mut data = outcomes().map(|outcome| outcome.data.clone());
            let hosts = targets.iter().filter_map(|target| target.name());
            let data = match targets[0].host {
                Some(_) => Value::Map(hosts.zip(data).collect()),
                None => data.next().unwrap_or_default(),
            };
            self.data.insert(&step.outline.id, data);
        }
        for &dependent in dependents {
            let state = &mut self.states[dependent];
            state.blocker = state.blocker.or((!succeeded).then_some(at));
            state.steps_awaited -= 1;
            if state.steps_awaited == 0 {
                self.released.push_back(dependent);
            }
        }
    }
}
