//! Compiles a template, and puts checkpoints into its instructions.

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions, Token};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind};

use super::guard::{MEASURE, NEEDS_MEASURING, STORABLE};
use super::order::{self, ORDERABLE};

/// A global whose value is 1.
pub(super) const ONE: &str = "__one";
/// A filter that is `%` with a string on its left.
pub(super) const PERCENT: &str = "__percent";
const NAME: &str = "template";
/// Chains of operators in a tag, and of `elif`s, are compiled by unchecked recursion.
const MAX_CHAIN_LENGTH: usize = 1000;
/// Tells the interpreter to look a filter or test up by its name.
const UNCACHED: u8 = u8::MAX;

/// Refuses what would overflow the compiler's stack, and puts a variable into each product. The
/// compiler would otherwise work out `2 in [1] * 10**8` itself, where nothing can stop it.
pub(super) fn prepare(text: &str) -> Result<String, Error> {
    let mut prepared = String::with_capacity(text.len());
    let (mut copied, mut operators, mut branches) = (0, 0, 0);
    let mut starts_argument = false;
    // The parser reports a bad token, with its line.
    let tokens = machinery::tokenize(text, false, SyntaxConfig::default()).map_while(Result::ok);
    for (token, span) in tokens {
        match token {
            Token::VariableStart | Token::BlockStart => operators = 0,
            Token::Ident("elif") => branches += 1,
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) => {}
            Token::Comma | Token::Colon => {}
            _ => operators += 1,
        }
        if operators.max(branches) > MAX_CHAIN_LENGTH {
            let why = format!("over {MAX_CHAIN_LENGTH} names and operators in a tag, or `elif`s");
            return Err(Error::new(ErrorKind::SyntaxError, why));
        }
        if matches!(token, Token::Mul) && !starts_argument {
            let end = span.end_offset as usize;
            prepared.extend([text.get(copied..end).unwrap_or_default(), ONE, " *"]);
            copied = end;
        }
        starts_argument = matches!(token, Token::ParenOpen | Token::Comma);
    }
    prepared.push_str(text.get(copied..).unwrap_or_default());
    Ok(prepared)
}

pub(super) fn compile(text: &str) -> Result<Instructions<'_>, Error> {
    let tree = machinery::parse(text, NAME, SyntaxConfig::default())?;
    let mut generator = CodeGenerator::new(NAME, text);
    generator.compile_stmt(&tree);
    Ok(generator.finish().0)
}

pub(super) fn numbered<'a, 's>(
    instructions: &'a Instructions<'s>,
) -> impl Iterator<Item = (u32, &'a Instruction<'s>)> {
    (0..).map_while(|at| Some((at, instructions.get(at)?)))
}

pub(super) fn with_checkpoints<'s>(plain: &Instructions<'s>) -> Instructions<'s> {
    let mut guarded = Instructions::new(plain.name(), plain.source());
    let mut new_places = Vec::new();
    let mut jumps = Vec::new();
    let mut length = 0;
    // A namespace or a macro's `varargs` grows without an instruction that builds a value, so in
    // such a template each variable is checked as it is read.
    let variables_grow = numbered(plain)
        .any(|(_, it)| matches!(it, Instruction::SetAttr(_) | Instruction::BuildMacro(..)));
    for (at, instruction) in numbered(plain) {
        let line = u16::try_from(plain.get_line(at).unwrap_or(1)).unwrap_or(u16::MAX);
        new_places.push(length);
        let mut add = |instruction| {
            length = guarded.add_with_line(instruction, line) + 1;
            length - 1
        };
        if matches!(instruction, Instruction::SetAttr(_)) {
            // The value lies under the namespace.
            add(Instruction::Swap);
            add(Instruction::DupTop);
            add(Instruction::PerformTest(STORABLE, Some(1), UNCACHED));
            add(Instruction::DiscardTop);
            add(Instruction::Swap);
        }
        if matches!(instruction, Instruction::Rem) {
            add(Instruction::Swap);
            add(Instruction::DupTop);
            let test = add(Instruction::PerformTest("string", Some(1), UNCACHED));
            add(Instruction::JumpIfFalse(test + 5));
            add(Instruction::Swap);
            add(Instruction::ApplyFilter(PERCENT, Some(2), UNCACHED));
            add(Instruction::Jump(test + 7));
            add(Instruction::Swap);
        }
        if order::orders(instruction) {
            add(Instruction::BuildList(Some(2)));
            add(Instruction::DupTop);
            add(Instruction::PerformTest(ORDERABLE, Some(1), UNCACHED));
            add(Instruction::DiscardTop);
            add(Instruction::UnpackList(2));
            add(Instruction::Swap);
        }
        // Once for a loop, not for each iteration: a slow step inside it has its own checkpoint.
        if matches!(
            instruction,
            Instruction::PushLoop(_) | Instruction::FastRecurse
        ) {
            add_checkpoint(&mut add);
        }
        jumps.push(add(instruction.clone()));
        if needs_checkpoint(instruction, plain.get(at + 1), variables_grow) {
            add_checkpoint(&mut add);
        }
    }
    new_places.push(length);
    for at in jumps {
        if let Some(target) = guarded.get_mut(at).and_then(jump_target) {
            *target = new_places.get(*target as usize).copied().unwrap_or(length);
        }
    }
    guarded
}

fn add_checkpoint<'s>(add: &mut impl FnMut(Instruction<'s>) -> u32) {
    // A test first, because a filter is charged for every string that passes through it.
    add(Instruction::DupTop);
    let test = add(Instruction::PerformTest(NEEDS_MEASURING, Some(1), UNCACHED));
    add(Instruction::JumpIfFalse(test + 3));
    add(Instruction::ApplyFilter(MEASURE, Some(1), UNCACHED));
}

/// Whether the instruction may take long, or leave a new string or container.
fn needs_checkpoint(
    instruction: &Instruction<'_>,
    next: Option<&Instruction<'_>>,
    variables_grow: bool,
) -> bool {
    use Instruction::*;
    match instruction {
        Eq | Ne | Lt | Lte | Gt | Gte | In | CompareAndPreserve(_) | PerformTest(..) => true,
        GetItem | Add | Mul | Rem | StringConcat | Slice => true,
        BuildList(_) | BuildTuple(_) | BuildMap(_) => true,
        ApplyFilter(..) | CallFunction(..) | CallMethod(..) | CallObject(_) => true,
        LoadConst(constant) => constant.kind() == ValueKind::Iterable,
        Lookup(_) => variables_grow && !matches!(next, Some(GetAttr(_) | SetAttr(_))),
        _ => false,
    }
}

fn jump_target<'a>(instruction: &'a mut Instruction<'_>) -> Option<&'a mut u32> {
    use Instruction::*;
    match instruction {
        Iterate(target) | Jump(target) | BuildMacro(_, target, _) => Some(target),
        JumpIfFalse(target) | JumpIfFalseOrPop(target) | JumpIfTrueOrPop(target) => Some(target),
        _ => None,
    }
}
