//! Which globals a piece of Lua defines and which it uses, read off its tokens.
//!
//! Where tokens alone can't tell, a name counts as defined, so that no sound code is faulted.

use std::collections::HashSet;

use crate::node::code::Lexeme::{self, Name, Sign, Text};
use crate::node::code::{Script, Usage};

const KEYWORDS: [&str; 22] = [
    "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in",
    "local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while",
];

/// A global, or one of its fields: `json`, or `json` and `decode`.
pub(super) type Path = (String, Option<String>);

#[derive(Default)]
pub(super) struct Globals {
    pub defined: HashSet<Path>,
    /// Those that the code hands on or indexes by a computed key, and so may add functions to.
    pub extensible: HashSet<String>,
    /// Whether it has a means to define a global without naming it.
    pub is_dynamic: bool,
    /// Those of every block, since a slip may be of one of them.
    pub locals: HashSet<String>,
    pub modules: Vec<String>,
    pub uses: Vec<Use>,
}

pub(super) struct Use {
    pub path: Path,
    pub line: usize,
    /// False if the code tests for the name, and so may cope with a nil.
    pub is_needed: bool,
}

/// What a token is inside of.
enum Nesting<'a> {
    /// With its locals.
    Block(Vec<&'a str>),
    Brackets,
}

struct Reader<'s, 'a> {
    script: &'s Script<'a>,
    nesting: Vec<Nesting<'a>>,
    tested: HashSet<Path>,
    found: Globals,
}

impl Globals {
    pub fn of(script: &Script<'_>) -> Self {
        let mut reader = Reader {
            script,
            nesting: vec![Nesting::Block(Vec::new())],
            tested: HashSet::new(),
            found: Self::default(),
        };
        let mut at = 0;
        while at < script.tokens.len() {
            at = reader.read(at);
        }
        let modules = script.mentions().filter(|it| it.usage == Usage::Require);
        let modules: Vec<_> = modules.map(|it| it.text.to_owned()).collect();
        let requires = script
            .tokens
            .iter()
            .filter(|it| it.lexeme == Name("require"));
        reader.found.is_dynamic |= requires.count() > modules.len();
        Self {
            modules,
            ..reader.found
        }
    }
}

impl<'a> Reader<'_, 'a> {
    /// Reads what starts at this position, and gives the next.
    fn read(&mut self, at: usize) -> usize {
        match self.script.ahead::<3>(at) {
            [Name(_), ..] if self.is_field(at) => {}
            [Name("local"), Name("function"), Name(name)] => self.declare(name),
            [Name("local" | "for"), ..] => return self.declare_list(at + 1),
            [Name("function"), ..] => return self.read_function(at + 1),
            [Name("goto"), ..] => return at + 2,
            [Name("do" | "if"), ..] => self.nesting.push(Nesting::Block(Vec::new())),
            [Sign("(" | "[" | "{"), ..] => self.nesting.push(Nesting::Brackets),
            [Name("end") | Sign(")" | "]" | "}"), ..] => drop(self.nesting.pop()),
            [Name(name), ..] if self.is_global(name) => self.read_global(name, at),
            _ => {}
        }
        at + 1
    }

    /// A keyword is never a field, though it may follow `...` or the end of a label.
    fn is_field(&self, at: usize) -> bool {
        let is_keyword = matches!(self.script.ahead(at), [Name(it)] if KEYWORDS.contains(&it));
        self.script.is_field(at) && !is_keyword
    }

    fn is_global(&self, name: &str) -> bool {
        let has_it =
            |it: &Nesting<'_>| matches!(it, Nesting::Block(locals) if locals.contains(&name));
        !name.starts_with(|first: char| first.is_ascii_digit())
            && !KEYWORDS.contains(&name)
            && !self.nesting.iter().any(has_it)
    }

    fn declare(&mut self, name: &'a str) {
        self.found.is_dynamic |= name == "_ENV";
        self.found.locals.insert(name.into());
        if let Some(Nesting::Block(locals)) = self.nesting.last_mut() {
            locals.push(name);
        }
    }

    /// Reads `a, b <const>, c`.
    fn declare_list(&mut self, mut at: usize) -> usize {
        while let [Name(name), next] = self.script.ahead(at) {
            self.declare(name);
            at += if next == Sign("<") { 4 } else { 1 };
            if self.script.ahead(at) != [Sign(",")] {
                break;
            }
            at += 1;
        }
        at
    }

    /// Reads a function's name, if it has one, and its parameters.
    fn read_function(&mut self, start: usize) -> usize {
        let tokens = &self.script.tokens;
        let next = |sign| (start..tokens.len()).find(|at| tokens[*at].lexeme == Sign(sign));
        let Some((open, close)) = next("(").zip(next(")")) else {
            return tokens.len();
        };
        match self.script.ahead::<3>(start) {
            [Name(name), ..] if !self.is_global(name) => {}
            [Name(name), Sign("." | ":"), Name(field)] => {
                self.note_use((name.into(), None), start, true);
                self.found.defined.insert((name.into(), Some(field.into())));
            }
            [Name(name), ..] => drop(self.found.defined.insert((name.into(), None))),
            _ => {}
        }
        let is_method = self.script.before(open - 1) == Sign(":") && open > start;
        let locals = Vec::from_iter(is_method.then_some("self"));
        self.nesting.push(Nesting::Block(locals));
        self.declare_list(open + 1);
        close + 1
    }

    fn read_global(&mut self, name: &str, at: usize) {
        self.found.is_dynamic |= matches!(name, "_G" | "_ENV" | "load");
        if let [
            Name("context"),
            Sign("."),
            Name("registry"),
            Sign("." | ":"),
            Name(field),
        ] = self.script.ahead(at)
        {
            return self.read_path(("context.registry".into(), Some(field.into())), at, at + 5);
        }
        let [next, field] = self.script.ahead(at + 1);
        self.read_path((name.into(), None), at, at + 1);
        match (next, field) {
            (Sign("."), Name(field)) => {
                self.read_path((name.into(), Some(field.into())), at, at + 3)
            }
            (Sign("="), _) => {}
            _ if self.is_test(at, at + 1) => {}
            _ => drop(self.found.extensible.insert(name.into())),
        }
    }

    /// The path's tokens go from `start` up to `end`.
    fn read_path(&mut self, path: Path, start: usize, end: usize) {
        let is_statement = matches!(self.nesting.last(), Some(Nesting::Block(_)));
        match self.script.ahead(end) {
            [Sign("(" | "{" | "[" | ".") | Text(_), _] | [Sign(":"), Name(_)] => {
                self.note_use(path, start, true);
            }
            [Sign("=" | ","), _] if is_statement => drop(self.found.defined.insert(path)),
            _ if self.is_test(start, end) => drop(self.tested.insert(path)),
            _ if path.1.is_some() => self.note_use(path, start, !self.is_kept_for_a_test(start)),
            _ => {}
        }
    }

    fn is_test(&self, start: usize, end: usize) -> bool {
        let is_operator = |it: Lexeme<'_>| matches!(it, Name("and" | "or") | Sign("==" | "~="));
        let (before, [after]) = (self.script.before(start), self.script.ahead(end));
        is_operator(before)
            || is_operator(after)
            || matches!(before, Name("if" | "elseif" | "while" | "until" | "not"))
            || ["type", "assert", "if"]
                .iter()
                .any(|it| self.is_argument_of(it, start))
    }

    /// Whether it is assigned to a variable that is tested further on, as in `local f = a.b if f then`.
    fn is_kept_for_a_test(&self, start: usize) -> bool {
        let [variable @ Name(_), Sign("=")] = self.script.ahead(start.saturating_sub(2)) else {
            return false;
        };
        let mut later = start..self.script.tokens.len();
        later.any(|at| self.script.tokens[at].lexeme == variable && self.is_test(at, at + 1))
    }

    fn is_argument_of(&self, function: &str, at: usize) -> bool {
        at >= 2 && self.script.ahead(at - 2) == [Name(function), Sign("(")]
    }

    fn note_use(&mut self, path: Path, at: usize, is_needed: bool) {
        self.found.uses.push(Use {
            is_needed: is_needed && !self.tested.contains(&path),
            line: self.script.tokens[at].line,
            path,
        });
    }
}
