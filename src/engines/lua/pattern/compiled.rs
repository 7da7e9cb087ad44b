//! A pattern made ready for matching, and each thread's latest ones.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use super::set::Set;
use super::steps::Steps;

/// These bound what a thread keeps to about 300 KB. A longer pattern is parsed at each use.
const MOST_KEPT: usize = 64;
const LONGEST_KEPT: usize = 128;

thread_local! {
    /// By a hash of their text.
    static KEPT: RefCell<[Option<Rc<Compiled>>; MOST_KEPT]> =
        const { RefCell::new([const { None }; MOST_KEPT]) };
}

pub(super) struct Compiled {
    text: Box<[u8]>,
    pub steps: Steps,
    pub first_bytes: Option<Set>,
}

impl Compiled {
    /// Out of line, so that a matcher is small enough to be built in place.
    #[inline(never)]
    pub fn of(text: &[u8]) -> Rc<Self> {
        if text.len() > LONGEST_KEPT {
            return Self::parse(text);
        }
        let place = foldhash::fast::FixedState::default().hash_one(text) as usize % MOST_KEPT;
        KEPT.with_borrow_mut(|kept| match &kept[place] {
            Some(known) if *known.text == *text => Rc::clone(known),
            _ => Rc::clone(kept[place].insert(Self::parse(text))),
        })
    }

    fn parse(text: &[u8]) -> Rc<Self> {
        let steps = Steps::parse(text);
        Rc::new(Self {
            text: text.into(),
            first_bytes: steps.first_bytes(),
            steps,
        })
    }
}
