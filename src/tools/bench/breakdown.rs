//! A profile, as shares of a call and as lines of code.

use std::cmp::Reverse;
use std::time::Duration;

use crate::node::Module;
use crate::profile::Profile;
use crate::runtime::Runtime;
use crate::trace::Timings;
use crate::value::Value;

const MAX_LINES: usize = 10;

pub(crate) struct Breakdown {
    /// Each stage's name, mean time in a call, and share of the call.
    pub stages: Vec<(&'static str, Duration, f64)>,
    /// Each before its children, and the slowest first.
    pub steps: Vec<MeanStep>,
    pub samples: usize,
    /// The hottest first.
    pub lines: Vec<HotLine>,
}

/// A nested call, a request or some SQL, with its time and count in a mean call.
pub(crate) struct MeanStep {
    pub name: String,
    pub depth: usize,
    pub count: f64,
    pub time: Duration,
}

pub(crate) struct HotLine {
    pub file: String,
    pub line: usize,
    pub share: f64,
    pub code: String,
}

impl Breakdown {
    pub(super) fn new(profile: Profile, calls: usize, runtime: &Runtime) -> Self {
        let whole: Duration = profile.stages().map(|(_, time)| time).sum();
        let per_call = |(name, time): (_, Duration)| {
            (
                name,
                time.div_f64(calls as f64),
                time.div_duration_f64(whole),
            )
        };
        let stages = profile.stages().map(per_call).collect();
        let steps = flatten(&profile.steps, 0, calls as f64);

        let samples: usize = profile.samples.values().sum();
        let mut places = Vec::from_iter(profile.samples);
        places.sort_by_key(|(_, count)| Reverse(*count));
        let describe = |((file, line), count): ((String, usize), usize)| HotLine {
            code: code_at(runtime, &file, line).unwrap_or_default(),
            share: count as f64 / samples as f64,
            file,
            line,
        };
        let lines = places.into_iter().take(MAX_LINES).map(describe).collect();
        Self {
            stages,
            steps,
            samples,
            lines,
        }
    }

    pub fn to_value(&self) -> Value {
        let stage = |&(name, time, share): &(&str, Duration, f64)| {
            map! {"stage" => name, "ms" => time.as_nanos() as f64 / 1e6, "share" => share}
        };
        let step = |step: &MeanStep| {
            let (name, ms) = (step.name.as_str(), step.time.as_nanos() as f64 / 1e6);
            map! {"name" => name, "depth" => step.depth, "count" => step.count, "ms" => ms}
        };
        let line = |hot: &HotLine| {
            let (file, code) = (hot.file.as_str(), hot.code.as_str());
            map! {"file" => file, "line" => hot.line, "share" => hot.share, "code" => code}
        };
        Value::from(map! {
            "stages" => self.stages.iter().map(stage).collect::<Value>(),
            "steps" => self.steps.iter().map(step).collect::<Value>(),
            "samples" => self.samples,
            "lines" => self.lines.iter().map(line).collect::<Value>(),
        })
    }
}

fn flatten(steps: &Timings, depth: usize, calls: f64) -> Vec<MeanStep> {
    let (mut steps, mut rows) = (Vec::from_iter(steps.iter()), Vec::new());
    steps.sort_by_key(|step| Reverse(step.time));
    for step in steps.into_iter().take(MAX_LINES) {
        rows.push(MeanStep {
            name: step.name.to_string(),
            depth,
            count: step.count as f64 / calls,
            time: step.time.div_f64(calls),
        });
        rows.extend(flatten(&step.children, depth + 1, calls));
    }
    rows
}

fn code_at(runtime: &Runtime, file: &str, line: usize) -> Option<String> {
    let pick = |text: &str| Some(text.lines().nth(line.checked_sub(1)?)?.trim().to_owned());
    if let Some(slug) = file.strip_suffix(".md") {
        return pick(runtime.store().node(slug).ok()?.text());
    }
    pick(&runtime.store().module(&Module::name_of(file)).ok()?.text)
}
