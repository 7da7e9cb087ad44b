//! Refuses to order a string against a number, as Jinja2 does. minijinja would order them by type.

use minijinja::machinery::Instruction;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value as Dynamic};

/// A test that fails the render unless a list's two items can be ordered.
pub(super) const ORDERABLE: &str = "__orderable";

type Comparison = fn(&Dynamic, &Dynamic) -> bool;

const TESTS: [(&[&str], Comparison); 4] = [
    (&["lt", "lessthan", "<"], Dynamic::lt),
    (&["le", "<="], Dynamic::le),
    (&["gt", "greaterthan", ">"], Dynamic::gt),
    (&["ge", ">="], Dynamic::ge),
];

pub(super) fn install(environment: &mut Environment<'_>) {
    environment.add_test(ORDERABLE, |pair: &Dynamic| {
        check(&pair.get_item_by_index(0)?, &pair.get_item_by_index(1)?).map(|()| true)
    });
    for (names, compare) in TESTS {
        for name in names {
            environment.add_test(*name, move |left: &Dynamic, right: &Dynamic| {
                check(left, right).map(|()| compare(left, right))
            });
        }
    }
}

pub(super) fn orders(instruction: &Instruction<'_>) -> bool {
    use Instruction::*;
    match instruction {
        // Its type isn't exported. These are the places of `<`, `<=`, `>` and `>=` in it.
        CompareAndPreserve(operator) => (2..=5).contains(&(*operator as u8)),
        other => matches!(other, Lt | Lte | Gt | Gte),
    }
}

pub(super) fn check(left: &Dynamic, right: &Dynamic) -> Result<(), Error> {
    use ValueKind::{Number, String};
    if matches!(
        (left.kind(), right.kind()),
        (String, Number) | (Number, String)
    ) {
        let why = "a string can't be ordered against a number: convert it with `int` or `float`";
        return Err(Error::new(ErrorKind::InvalidOperation, why));
    }
    Ok(())
}
