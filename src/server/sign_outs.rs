//! Who has signed out. Cookies aren't stored, so this is what stops a copy of one from working.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::sessions::{now, oldest_start};
use crate::database::runs::sign_outs::{self, SignOut};
use crate::runtime::Runtime;

/// How many ended sessions of one key are remembered. One more ends all of its sessions instead.
const MAX_ENDED: usize = 1000;

/// They are stored in `runs.db`, and read from there when the server starts.
#[derive(Default)]
pub(crate) struct SignOuts {
    /// By the key's name.
    ended: Mutex<HashMap<String, Ended>>,
    /// No key's session counts that started before this time.
    all_before: i64,
}

#[derive(Default)]
struct Ended {
    starts: HashSet<i64>,
    all_until: i64,
}

impl SignOuts {
    /// If they can't be read, any earlier session may have been ended, so none of those counts.
    pub async fn load(runtime: &Runtime) -> Self {
        let (file, mut loaded) = (&runtime.database().runs, Self::default());
        match file.read(runtime.limits().deadline(), sign_outs::all).await {
            Ok(stored) => stored.iter().flatten().for_each(|it| loaded.note(it)),
            Err(error) => {
                tracing::warn!("every browser has to sign in again: {error}");
                loaded.all_before = now();
            }
        }
        loaded
    }

    pub(super) fn has_ended(&self, caller: &str, start: i64) -> bool {
        let has_it = |ended: &Ended| start <= ended.all_until || ended.starts.contains(&start);
        start < self.all_before || self.ended.lock().get(caller).is_some_and(has_it)
    }

    /// Ends the session at once, and returns when that is on disk or has failed to get there.
    pub(super) async fn add(&self, caller: &str, start: i64, runtime: &Runtime) {
        let (sign_out, oldest) = (self.sign_out_for(caller, start), oldest_start());
        self.note(&sign_out);
        let storing = (runtime.database().runs).write(runtime.limits().deadline(), move |it| {
            sign_outs::add(it, &sign_out, oldest)
        });
        if let Err(error) = storing.await {
            tracing::warn!(caller, "a restart will forget this sign-out: {error}");
        }
    }

    fn sign_out_for(&self, caller: &str, start: i64) -> SignOut {
        let (mut ended, oldest) = (self.ended.lock(), oldest_start());
        let ends_earlier = ended.get_mut(caller).is_some_and(|ended| {
            ended.starts.retain(|start| *start >= oldest);
            ended.starts.len() >= MAX_ENDED
        });
        SignOut {
            caller: caller.to_owned(),
            start: if ends_earlier {
                now().max(start)
            } else {
                start
            },
            ends_earlier,
        }
    }

    fn note(&self, sign_out: &SignOut) {
        let mut ended = self.ended.lock();
        let ended = ended.entry(sign_out.caller.clone()).or_default();
        if sign_out.ends_earlier {
            ended.all_until = ended.all_until.max(sign_out.start);
            ended.starts.retain(|start| *start > sign_out.start);
        } else {
            ended.starts.insert(sign_out.start);
        }
    }
}
