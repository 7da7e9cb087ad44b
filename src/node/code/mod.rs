//! What can be read off code without running it.

mod tokens;

pub(crate) use tokens::{Lexeme, Syntax, Token, past_line, quoted};

use super::Fence;

/// Source as tokens, without its comments.
pub(crate) struct Script<'a> {
    pub syntax: &'static Syntax,
    pub tokens: Vec<Token<'a>>,
}

/// A node or module that code names with a literal string.
#[derive(Debug, PartialEq)]
pub(crate) struct Mention<'a> {
    pub usage: Usage,
    /// A call's target, an address, or a module's name.
    pub text: &'a str,
    pub line: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Usage {
    Call,
    Peek,
    Poke,
    Require,
}

impl Fence {
    /// The fence's code, if it runs and its syntax is known.
    pub(crate) fn script(&self) -> Option<Script<'_>> {
        let syntax = self.dialect?.syntax.as_ref().filter(|_| self.runnable)?;
        Some(Script::new(syntax, &self.body, self.line + 1))
    }
}

impl<'a> Script<'a> {
    pub fn new(syntax: &'static Syntax, source: &'a str, first_line: usize) -> Self {
        let tokens = tokens::scan(syntax, source, first_line);
        Self { syntax, tokens }
    }

    /// The lexemes from this position on, with nothing in the places past the end.
    pub fn ahead<const N: usize>(&self, at: usize) -> [Lexeme<'a>; N] {
        std::array::from_fn(|step| {
            self.tokens
                .get(at + step)
                .map_or(Lexeme::Nothing, |token| token.lexeme)
        })
    }

    pub fn before(&self, at: usize) -> Lexeme<'a> {
        at.checked_sub(1)
            .map_or(Lexeme::Nothing, |at| self.tokens[at].lexeme)
    }

    /// Whether the name at this position is a field of something, and so not a global.
    pub fn is_field(&self, at: usize) -> bool {
        let before = self.before(at);
        before == Lexeme::Sign(".") || (before == Lexeme::Sign(":") && self.syntax.has_methods)
    }

    pub fn mentions(&self) -> impl Iterator<Item = Mention<'a>> {
        (0..self.tokens.len()).filter_map(|at| self.mention_at(at))
    }

    fn mention_at(&self, at: usize) -> Option<Mention<'a>> {
        use Lexeme::{Name, Sign, Text};
        let usage = match self.tokens[at].lexeme {
            _ if self.is_field(at) => return None,
            Name("call" | "execute") => Usage::Call,
            Name("peek") => Usage::Peek,
            Name("poke") => Usage::Poke,
            Name(name) if self.syntax.loader == Some(name) => Usage::Require,
            _ => return None,
        };
        let is_protected = at >= 2 && self.ahead(at - 2) == [Name("pcall"), Sign("(")];
        let text = match self.ahead(at + 1) {
            [Text(text), _, _] => text,
            [Sign("("), Text(text), Sign("," | ")")] => text,
            [Sign(","), Text(text), Sign("," | ")")] if is_protected => text,
            // Only the path is computed: `peek("log:entries." .. key)`.
            [Sign("("), Text(text), _] if usage != Usage::Require => &text[..=text.find(':')?],
            _ => return None,
        };
        let line = self.tokens[at].line;
        (!text.contains('\\')).then_some(Mention { usage, text, line })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(language: &str, source: &str) -> Vec<(String, usize)> {
        let dialect = crate::engines::dialect(language).unwrap();
        let script = Script::new(dialect.syntax.as_ref().unwrap(), source, 1);
        script
            .mentions()
            .map(|mention| (mention.text.to_owned(), mention.line))
            .collect()
    }

    #[test]
    fn lua_names_nodes_only_in_live_code_with_whole_literals() {
        let source = "-- call('a')\n--[==[\ncall('b') ]==] x = [[call('c')]]\n\
                      db.call('d') call('e' .. n) call 'f'\npcall(peek, \"g:x\") peek('h:' .. k)";
        let expected =
            [("f", 4), ("g:x", 5), ("h:", 5)].map(|(text, line)| (text.to_owned(), line));
        assert_eq!(named("lua", source), expected);
    }

    #[test]
    fn python_names_nodes_only_in_live_code_with_whole_literals() {
        let source = "# call('a')\n'''\ncall('b')'''\ncall(f'{x}'); subprocess.call('ls')\nif x: call('c', {})";
        assert_eq!(named("python", source), [("c".to_owned(), 5)]);
    }
}
