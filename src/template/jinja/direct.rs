//! Runs the commonest instructions straight on the data, which minijinja can only use as a copy.
//!
//! Filters, tests, methods and comparisons are still minijinja's, and get copies of their operands.
//! Anything unusual, and every error, gives `None`, and minijinja then runs the whole template.

use std::fmt::Write;

use minijinja::machinery::{Instruction, Instructions};
use minijinja::value::ValueKind;
use minijinja::{Environment, State, Value as Dynamic};

use super::guard::Guard;
use super::{BYTES_PER_FUEL, measured, program};
use crate::template::Input;
use crate::value::{Map, Value, is_same_key};

/// About a millisecond's worth.
const MOST_STEPS: usize = 200_000;
/// They are searched one by one.
const MOST_LOCALS: usize = 64;
/// Below this, a float holds every integer.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

/// The instructions, if all are of the kinds that [`run`] knows.
pub(super) fn accept<'s>(plain: &Instructions<'s>) -> Option<Vec<Instruction<'s>>> {
    use Instruction::*;
    let known = |(_, instruction): (_, &Instruction<'s>)| match instruction {
        StoreLocal("loop") => None,
        EmitRaw(_)
        | Emit
        | LoadConst(_)
        | Lookup(_)
        | StoreLocal(_)
        | GetAttr(_)
        | GetItem
        | PushLoop(_)
        | Iterate(_)
        | UnpackList(_)
        | PushDidNotIterate
        | PopLoopFrame
        | Jump(_)
        | JumpIfFalse(_)
        | JumpIfFalseOrPop(_)
        | JumpIfTrueOrPop(_)
        | Not
        | Eq
        | Ne
        | Lt
        | Lte
        | Gt
        | Gte
        | In
        | Add
        | Sub
        | Mul
        | Div
        | StringConcat
        | ApplyFilter(_, Some(_), _)
        | PerformTest(_, Some(_), _)
        | CallMethod(_, Some(_)) => Some(instruction.clone()),
        _ => None,
    };
    program::numbered(plain).map(known).collect()
}

pub(super) fn run(
    code: &[Instruction<'_>],
    input: &Input<'_>,
    environment: &Environment<'_>,
) -> Option<String> {
    let mut machine = Machine {
        code,
        input,
        state: environment.empty_state(),
        stack: Vec::new(),
        locals: Vec::new(),
        loops: Vec::new(),
        output: String::with_capacity(512),
    };
    let mut next = 0;
    for _ in 0..MOST_STEPS {
        let Some(instruction) = code.get(next) else {
            return Some(machine.output);
        };
        next += 1;
        machine.step(instruction, &mut next)?;
        if machine.output.len() > input.limits.output_size {
            break;
        }
    }
    None
}

#[derive(Clone)]
enum Operand<'a> {
    Data(&'a Value),
    Config(&'a Map),
    /// The variable `loop`, which is only asked for its attributes.
    Loop {
        index: usize,
        length: usize,
    },
    Made(Dynamic),
}

struct Loop<'a> {
    items: std::vec::IntoIter<Operand<'a>>,
    length: usize,
    /// How often an item has been asked for.
    rounds: usize,
    /// How many variables were set outside the loop.
    outer_locals: usize,
}

struct Machine<'a> {
    code: &'a [Instruction<'a>],
    input: &'a Input<'a>,
    state: State<'a, 'a>,
    stack: Vec<Operand<'a>>,
    locals: Vec<(&'a str, Operand<'a>)>,
    loops: Vec<Loop<'a>>,
    output: String,
}

impl<'a> Machine<'a> {
    fn step(&mut self, instruction: &'a Instruction<'_>, next: &mut usize) -> Option<()> {
        use Instruction::*;
        match *instruction {
            EmitRaw(text) => self.output.push_str(text),
            Emit => match self.stack.pop()? {
                Operand::Data(value) => self.emit_data(value)?,
                other => self.emit_copy(other)?,
            },
            Lookup(name) => match self.local(name) {
                Some(&Operand::Data(value)) => self.follow(value, next)?,
                Some(other) => self.stack.push(other.clone()),
                None => match self.look_up(name) {
                    Operand::Data(value) => self.follow(value, next)?,
                    other => self.stack.push(other),
                },
            },
            StoreLocal(_) if self.locals.len() == MOST_LOCALS => return None,
            StoreLocal(name) => self.locals.push((name, self.stack.pop()?)),
            GetAttr(name) => {
                let top = self.stack.last_mut()?;
                *top = attribute(top, name)?;
            }
            PushLoop(_) => {
                let items: Vec<_> = match self.stack.pop()? {
                    Operand::Data(Value::List(items)) => items.iter().map(Operand::Data).collect(),
                    other => self.items_of(other)?,
                };
                self.state.consume_fuel(items.len() as u64).ok()?;
                self.loops.push(Loop {
                    length: items.len(),
                    items: items.into_iter(),
                    rounds: 0,
                    outer_locals: self.locals.len(),
                });
            }
            Iterate(end) => {
                let innermost = self.loops.last_mut()?;
                innermost.rounds += 1;
                self.locals.truncate(innermost.outer_locals);
                match (innermost.items.next(), self.code.get(*next)) {
                    (Some(Operand::Data(item)), Some(StoreLocal(name)))
                        if self.locals.len() < MOST_LOCALS =>
                    {
                        self.locals.push((name, Operand::Data(item)));
                        *next += 1;
                    }
                    (Some(item), _) => self.stack.push(item),
                    (None, _) => *next = end as usize,
                }
            }
            UnpackList(count) => {
                let list = self.stack.pop()?;
                let items = self.items_of(list).filter(|items| items.len() == count)?;
                self.stack.extend(items.into_iter().rev());
            }
            PopLoopFrame => self.locals.truncate(self.loops.pop()?.outer_locals),
            Jump(target) => *next = target as usize,
            JumpIfFalse(target) => {
                if !is_true(&self.stack.pop()?)? {
                    *next = target as usize;
                }
            }
            JumpIfFalseOrPop(target) | JumpIfTrueOrPop(target) => {
                if is_true(self.stack.last()?)? == matches!(instruction, JumpIfTrueOrPop(_)) {
                    *next = target as usize;
                } else {
                    self.stack.pop();
                }
            }
            LoadConst(ref value) if value.kind() != ValueKind::Iterable => {
                self.stack.push(Operand::Made(value.clone()));
            }
            _ => {
                if let Some((count, result)) = without_copying(instruction, &self.stack) {
                    self.stack.truncate(self.stack.len() - count);
                    self.stack.push(result);
                    return Some(());
                }
                let made = self.compute(instruction)?;
                let checked = self.check(made)?;
                self.stack.push(Operand::Made(checked));
            }
        }
        Some(())
    }

    /// Most of a template is `{{ a.b.c }}`, which needs no stack.
    fn follow(&mut self, mut value: &'a Value, next: &mut usize) -> Option<()> {
        while let Some(Instruction::GetAttr(name)) = self.code.get(*next)
            && let Some(inner) = value.get(name)
        {
            (value, *next) = (inner, *next + 1);
        }
        if let Some(Instruction::Emit) = self.code.get(*next) {
            *next += 1;
            return self.emit_data(value);
        }
        self.stack.push(Operand::Data(value));
        Some(())
    }

    #[inline]
    fn emit_data(&mut self, value: &Value) -> Option<()> {
        match value {
            Value::String(text) => self.output.push_str(text),
            Value::Int(number) => self.output.push_str(itoa::Buffer::new().format(*number)),
            _ => return self.emit_copy(Operand::Data(value)),
        }
        Some(())
    }

    fn emit_copy(&mut self, operand: Operand<'_>) -> Option<()> {
        let value = self.copy(operand)?;
        write!(self.output, "{value}").ok()
    }

    /// Out of line, so that the loop over the common instructions stays small.
    #[inline(never)]
    fn compute(&mut self, instruction: &Instruction<'_>) -> Option<Dynamic> {
        use Instruction::*;
        let count = match *instruction {
            LoadConst(ref value) => return Some(value.clone()),
            PushDidNotIterate => return Some((self.loops.last()?.rounds == 1).into()),
            Not => return Some((!is_true(&self.stack.pop()?)?).into()),
            ApplyFilter(_, count, _) | PerformTest(_, count, _) | CallMethod(_, count) => count?,
            _ => 2,
        };
        let operands = self
            .stack
            .split_off(self.stack.len().checked_sub(count.into())?);
        let copies = operands.into_iter().map(|operand| self.copy(operand));
        let operands: Vec<_> = copies.collect::<Option<_>>()?;
        let state = &mut self.state;
        Some(match (instruction, &operands[..]) {
            (ApplyFilter(name, ..), all) => state.apply_filter(name, all).ok()?,
            (PerformTest(name, ..), all) => state.perform_test(name, all).ok()?.into(),
            (CallMethod(name, _), [owner, rest @ ..]) => {
                owner.call_method(state, name, rest).ok()?
            }
            (GetItem, [owner, key]) => owner.get_item(key).ok()?,
            (Eq, [left, right]) => (left == right).into(),
            (Ne, [left, right]) => (left != right).into(),
            (Lt | Lte | Gt | Gte, [left, right]) if super::order::check(left, right).is_err() => {
                return None;
            }
            (Lt, [left, right]) => (left < right).into(),
            (Lte, [left, right]) => (left <= right).into(),
            (Gt, [left, right]) => (left > right).into(),
            (Gte, [left, right]) => (left >= right).into(),
            (In, [_, within]) if within.len().is_some() => {
                state.perform_test("in", &operands).ok()?.into()
            }
            (StringConcat, [left, right]) => format!("{left}{right}").into(),
            (_, [left, right]) => calculate(instruction, left, right)?,
            _ => return None,
        })
    }

    /// A checkpoint, and the charge for what was made.
    fn check(&self, made: Dynamic) -> Option<Dynamic> {
        let guard = Guard::current();
        self.charge(made.as_str().map_or(0, str::len))?;
        match guard.needs_measuring(&made).ok()? {
            true => Some(guard.measure(&self.state, made).ok()?.0),
            false => (made.kind() != ValueKind::Invalid).then_some(made),
        }
    }

    fn charge(&self, bytes: usize) -> Option<()> {
        self.state
            .consume_fuel((bytes / BYTES_PER_FUEL) as u64)
            .ok()
    }

    #[inline]
    fn local(&self, name: &str) -> Option<&Operand<'a>> {
        let is_it = |(known, _): &&(&str, _)| is_same_key(known.as_bytes(), name.as_bytes());
        self.locals.iter().rfind(is_it).map(|(_, local)| local)
    }

    /// A name that is no local variable's.
    fn look_up(&self, name: &str) -> Operand<'a> {
        match (name, self.loops.last()) {
            ("loop", Some(&Loop { rounds, length, .. })) => Operand::Loop {
                index: rounds,
                length,
            },
            ("data" | "result", _) => Operand::Data(self.input.data),
            ("config", _) => Operand::Config(self.input.config),
            _ => match self.input.data.get(name) {
                Some(value) => Operand::Data(value),
                None => Operand::Made(self.state.lookup(name).unwrap_or_default()),
            },
        }
    }

    fn copy(&self, operand: Operand<'_>) -> Option<Dynamic> {
        let (copy, extent) = match operand {
            Operand::Data(value) => measured::from_value(value),
            Operand::Config(map) => measured::from_map(map),
            Operand::Loop { .. } => return None,
            Operand::Made(value) => return Some(value),
        };
        self.charge(extent.size).map(|()| copy)
    }

    fn items_of(&self, operand: Operand<'_>) -> Option<Vec<Operand<'a>>> {
        let container = self.copy(operand)?;
        let items = container.as_object()?.try_iter()?;
        Some(items.map(Operand::Made).collect())
    }
}

/// What is asked of large lists too often to copy them for it: the operands used, and the result.
fn without_copying<'a>(
    instruction: &Instruction<'_>,
    stack: &[Operand<'a>],
) -> Option<(usize, Operand<'a>)> {
    use Operand::{Data, Made};
    match (instruction, stack) {
        (Instruction::ApplyFilter("length", Some(1), _), [.., Data(Value::List(items))]) => {
            Some((1, Made(items.len().into())))
        }
        (Instruction::GetItem, [.., Data(Value::List(items)), Made(index)])
            if index.is_integer() =>
        {
            Some((2, Data(items.get(index.as_usize()?)?)))
        }
        _ => None,
    }
}

/// Arithmetic on numbers so small that neither overflow nor the choice of a type is in question.
fn calculate(operator: &Instruction<'_>, left: &Dynamic, right: &Dynamic) -> Option<Dynamic> {
    let small = |number: &Dynamic| {
        let float = f64::try_from(number.clone()).ok()?;
        (number.is_number() && float.abs() < LARGEST_EXACT).then_some(float)
    };
    let result = match (operator, small(left)?, small(right)?) {
        (Instruction::Add, left, right) => left + right,
        (Instruction::Sub, left, right) => left - right,
        (Instruction::Mul, left, right) => left * right,
        (Instruction::Div, left, right) if right != 0.0 => return Some((left / right).into()),
        _ => return None,
    };
    match left.is_integer() && right.is_integer() {
        true => (result.abs() < LARGEST_EXACT).then(|| (result as i64).into()),
        false => Some(result.into()),
    }
}

fn attribute<'a>(owner: &Operand<'a>, name: &str) -> Option<Operand<'a>> {
    let found = match *owner {
        Operand::Data(value) => value.get(name),
        Operand::Config(map) => map.get(name),
        Operand::Made(ref value) => return value.get_attr(name).ok().map(Operand::Made),
        Operand::Loop { index, length } => {
            return Some(Operand::Made(match name {
                "index" => index.into(),
                "index0" => (index - 1).into(),
                "length" => length.into(),
                "first" => (index == 1).into(),
                "last" => (index == length).into(),
                _ => return None,
            }));
        }
    };
    Some(found.map_or(Operand::Made(Dynamic::UNDEFINED), Operand::Data))
}

fn is_true(operand: &Operand<'_>) -> Option<bool> {
    Some(match *operand {
        Operand::Data(Value::String(text)) => !text.is_empty(),
        Operand::Data(Value::List(items)) => !items.is_empty(),
        Operand::Data(Value::Map(map)) | Operand::Config(map) => !map.is_empty(),
        Operand::Data(scalar) => measured::from_value(scalar).0.is_true(),
        Operand::Made(ref value) => value.is_true(),
        Operand::Loop { .. } => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::TestRunner;

    use super::super::{Compiled, start};
    use super::*;
    use crate::limits::Limits;
    use crate::template::{BRIEF_DEPTH, Program};
    use crate::value::generate;

    fn expression() -> impl Strategy<Value = String> {
        let words = |text: &'static str| select(text.split(' ').collect::<Vec<_>>());
        let simple = words(
            "a a a b b x x y rows map data result.a config config.a absent range 0 -3 7 94906267 1.5 'a' none \
             [1,[2]] loop.index loop.index0 loop.length loop.first loop.last rows[1] map.a",
        );
        let suffix = words(
            ".a .b [0] [-1] [1.0] [true] ['a'] |length |string |upper |default(1) |list |first \
             |tojson |reverse|list |int(default=2) .items()|list .get('a')",
        );
        let operator = words("== != < <= > >= and or if in ~ + - * /");
        simple
            .prop_map(String::from)
            .prop_recursive(2, 4, 2, move |inner| {
                prop_oneof![
                    (inner.clone(), suffix.clone()).prop_map(|(it, end)| format!("({it}){end}")),
                    (inner.clone(), operator.clone(), inner.clone())
                        .prop_map(|(left, operator, right)| format!("({left} {operator} {right})")),
                    inner.prop_map(|it| format!("(not {it} or {it} is string)")),
                ]
            })
    }

    fn template() -> impl Strategy<Value = String> {
        let fill = |forms: &'static [&str], body: BoxedStrategy<String>| {
            (select(forms), expression(), body).prop_map(|(form, expression, body)| {
                form.replace('E', &expression).replace('B', &body)
            })
        };
        let tags = &["{{ E }};", "{% set y = E %}{{ y }}", "{% set a = E %}"];
        let blocks = &[
            "{% for x in rows %}B{{ y }}B{% endfor %}{{ x }}{{ y }}{{ a }}",
            "{% for x in (E) %}B{% else %}none{{ x }}{% endfor %}",
            "{% for x, y in map.items() %}B{% endfor %}",
            "{% for x in rows %}{% if E %}{% break %}{% endif %}B{% else %}none{% endfor %}",
            "{% for y in rows %}{% if E %}{% continue %}{% endif %}B{% endfor %}",
            "{% if E %}B{% else %}not{% endif %}B",
        ];
        fill(tags, Just(String::new()).boxed())
            .prop_recursive(3, 8, 1, move |body| fill(blocks, body))
    }

    #[test]
    fn whatever_it_gives_minijinja_gives_too() {
        let finished = std::cell::Cell::new(0);
        let cases = (template(), generate::value(), generate::value());
        let outcome = TestRunner::new(generate::config(2000)).run(&cases, |(text, a, b)| {
            let map = map! {"a" => a.clone(), "b" => b.clone()};
            let rows = vec![a.clone(), b.clone(), map.clone().into()];
            let input = Input {
                data: &map! {"a" => a, "b" => b, "rows" => rows, "map" => map.clone()}.into(),
                config: &map,
                limits: &Limits::default(),
                deadline: Instant::now() + Duration::from_secs(60),
            };
            let compiled = Compiled::parse(&text).map_err(|fault| fault.error).unwrap();
            let code = compiled.borrow_dependent().direct.as_ref();
            let environment = start(&input, 0, BRIEF_DEPTH);
            if let Some(direct) = code.and_then(|code| run(code, &input, &environment)) {
                finished.set(finished.get() + 1);
                let expected = compiled.render(&input, usize::MAX);
                prop_assert_eq!(Ok(direct), expected.map_err(|fault| fault.error));
            }
            Ok(())
        });
        outcome.unwrap();
        assert!(finished.get() > 600, "only {}", finished.get());
    }
}
