//! Compiles patterns within the limits, and caches them for all calls.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::RwLock;
use regex_automata::meta::Config;
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{Ast, RepetitionKind, RepetitionRange};
use regex_syntax::hir::translate::Translator;

use super::search::Pattern;
use crate::engines::lua::library::Arguments;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{KIB, MIB};

const MAX_PATTERN_LENGTH: usize = 16 * KIB;
const MAX_STEPS: usize = 8000;
/// Each state of a search holds the place of each group.
const MAX_GROUPS: usize = 50;
/// Compiling can't be interrupted, and `(?i)` takes milliseconds over each wide class.
const MAX_CLASSES: usize = 256;
/// What the states of a search may take, in each of its two directions.
const SEARCH_MEMORY: usize = 512 * KIB;

const MAX_CACHED: usize = 64;
const MAX_CACHED_BYTES: usize = 32 * MIB;

static CACHE: LazyLock<RwLock<HashMap<String, Arc<Compiled>>>> = LazyLock::new(RwLock::default);

pub(super) struct Compiled {
    pub pattern: Pattern,
    /// How many characters, classes and groups it has, with its repeats written out.
    pub steps: usize,
    /// An estimate of its memory.
    bytes: usize,
}

pub(super) fn cached(arguments: &Arguments, pattern: &str) -> Result<Arc<Compiled>> {
    if let Some(compiled) = CACHE.read().get(pattern) {
        return Ok(compiled.clone());
    }
    let compiled = Arc::new(compile(arguments, pattern)?);
    if compiled.bytes <= MAX_CACHED_BYTES {
        let mut cache = CACHE.write();
        let held: usize = cache.values().map(|it| it.bytes).sum();
        if cache.len() >= MAX_CACHED || held + compiled.bytes > MAX_CACHED_BYTES {
            cache.clear();
        }
        cache.insert(pattern.to_owned(), compiled.clone());
    }
    Ok(compiled)
}

fn compile(arguments: &Arguments, pattern: &str) -> Result<Compiled> {
    /// What a range of characters takes once it is compiled, and for each group during a search.
    const RANGE_BYTES: usize = 64;
    const GROUP_BYTES: usize = 16;

    let classes = ["[", r"\p", r"\P"].map(|opening| pattern.matches(opening).count());
    if pattern.len() > MAX_PATTERN_LENGTH || classes.iter().sum::<usize>() > MAX_CLASSES {
        return Err(too_large());
    }
    let tree = Parser::new().parse(pattern);
    let tree = tree.map_err(|why| arguments.bad(2, &why.kind().to_string()))?;
    let size = Size::of(&tree, pattern);
    if size.groups > MAX_GROUPS {
        return Err(arguments.bad(2, &format!("more than {MAX_GROUPS} groups")));
    }
    if size.steps > MAX_STEPS {
        return Err(too_large());
    }
    let bytes = size.ranges * (RANGE_BYTES + size.groups * GROUP_BYTES);
    if bytes > arguments.services().limits.lua_memory {
        return Err(too_large());
    }
    arguments.afford(bytes)?;
    if bytes > MIB {
        arguments.stack.watch().move_other_tasks();
    }
    let tree = Translator::new().translate(pattern, &tree);
    let tree = tree.map_err(|why| arguments.bad(2, &why.kind().to_string()))?;
    let config = Config::new()
        .nfa_size_limit(Some(MIB + 2 * bytes))
        .hybrid_cache_capacity(SEARCH_MEMORY);
    // A pattern with `\b` may be compiled a second time, without it.
    let copies = 1 + usize::from(tree.properties().look_set().contains_word_unicode());
    Ok(Compiled {
        pattern: Pattern::new(&tree, config).ok_or_else(too_large)?,
        steps: size.steps,
        bytes: copies * bytes,
    })
}

fn too_large() -> Error {
    let error = ErrorKind::Limit.because("the pattern is too large");
    error.with_hint(r"use shorter repeats, or `[0-9A-Za-z_]` in place of `\w`")
}

/// A pattern's size with its repeats written out, known before it is compiled.
#[derive(Default)]
struct Size {
    steps: usize,
    /// Ranges of characters. A class that knows Unicode is one step, but has hundreds of these.
    ranges: usize,
    groups: usize,
}

impl Size {
    /// The parser bounds the depth of the tree.
    fn of(tree: &Ast, pattern: &str) -> Self {
        match tree {
            Ast::Concat(all) => Self::sum(&all.asts, pattern),
            Ast::Alternation(any) => Self::sum(&any.asts, pattern),
            Ast::Group(group) => Self::of(&group.ast, pattern).plus(Self {
                steps: 1,
                ranges: 1,
                groups: usize::from(group.is_capturing()),
            }),
            Ast::Repetition(repeat) => {
                use RepetitionRange::{AtLeast, Bounded, Exactly};
                let times = match repeat.op.kind {
                    RepetitionKind::Range(Exactly(count) | AtLeast(count) | Bounded(_, count)) => {
                        count.max(1) as usize
                    }
                    _ => 1,
                };
                let once = Self::of(&repeat.ast, pattern);
                Self {
                    steps: once.steps.saturating_mul(times).saturating_add(1),
                    ranges: once.ranges.saturating_mul(times),
                    ..once
                }
            }
            single => Self {
                steps: 1,
                ranges: ranges_in(&pattern[single.span().start.offset..single.span().end.offset]),
                groups: 0,
            },
        }
    }

    fn sum(trees: &[Ast], pattern: &str) -> Self {
        let sizes = trees.iter().map(|tree| Self::of(tree, pattern));
        sizes.fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            steps: self.steps.saturating_add(other.steps),
            ranges: self.ranges.saturating_add(other.ranges),
            groups: self.groups + other.groups,
        }
    }
}

/// Roughly, for one character or class as it is written.
fn ranges_in(written: &str) -> usize {
    let has = |escapes: &[&str]| escapes.iter().any(|it| written.contains(it));
    let of_escapes = if has(&[r"\w", r"\W", r"\p", r"\P"]) {
        800
    } else if has(&[r"\d", r"\D"]) {
        100
    } else {
        16
    };
    of_escapes + written.len()
}
