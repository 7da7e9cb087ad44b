//! Walks an expression's tree, borrowing from the data wherever it can.

use std::borrow::Cow;
use std::cmp::Ordering;

use jmespath::ast::{Ast, Comparator};

use super::{Allowance, NULL, functions};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

pub(super) fn evaluate<'v>(
    tree: &Ast,
    data: &'v Value,
    allowance: &Allowance<'_>,
) -> Result<Cow<'v, Value>> {
    allowance.step()?;
    let of = |tree| evaluate(tree, data, allowance);
    let found = |value: Option<&'v Value>| Ok(Cow::Borrowed(value.unwrap_or(&NULL)));
    match tree {
        Ast::Identity { .. } => found(Some(data)),
        Ast::Field { name, .. } => found(data.get(name)),
        Ast::Index { idx, .. } => found(data.as_list().and_then(|items| item(items, *idx))),
        Ast::Subexpr { lhs, rhs, .. } => match of(lhs)? {
            Cow::Borrowed(left) => evaluate(rhs, left, allowance),
            Cow::Owned(left) => allowance
                .own(evaluate(rhs, &left, allowance)?)
                .map(Cow::Owned),
        },
        Ast::Or { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => {
            let left = of(lhs)?;
            let decides = is_true(&left) == matches!(tree, Ast::Or { .. });
            if decides { Ok(left) } else { of(rhs) }
        }
        Ast::Condition {
            predicate, then, ..
        } if is_true(&*of(predicate)?) => of(then),
        Ast::Condition { .. } => found(None),
        _ => build(tree, data, allowance).map(Cow::Owned),
    }
}

/// The expressions that make a new value.
fn build(tree: &Ast, data: &Value, allowance: &Allowance<'_>) -> Result<Value> {
    let of = |tree| evaluate(tree, data, allowance);
    let owned = |tree| allowance.own(of(tree)?);
    match tree {
        Ast::Literal { value, .. } => allowance.copy(&functions::from_variable(value)),
        Ast::Not { node, .. } => Ok(Value::Bool(!is_true(&*of(node)?))),
        Ast::Comparison {
            comparator,
            lhs,
            rhs,
            ..
        } => Ok(compare(comparator, &*of(lhs)?, &*of(rhs)?).into()),
        Ast::ObjectValues { node, .. } => match of(node)?.as_map() {
            Some(map) => map.iter().map(|(_, value)| allowance.copy(value)).collect(),
            None => Ok(Value::Null),
        },
        Ast::Projection { lhs, rhs, .. } => project(&*of(lhs)?, rhs, allowance),
        Ast::Flatten { node, .. } => match of(node)?.as_list() {
            Some(items) => items
                .iter()
                .flat_map(|item| item.as_list().unwrap_or(std::slice::from_ref(item)))
                .map(|item| allowance.copy(item))
                .collect(),
            None => Ok(Value::Null),
        },
        Ast::MultiList { .. } | Ast::MultiHash { .. } if *data == Value::Null => Ok(Value::Null),
        Ast::MultiList { elements, .. } => elements.iter().map(owned).collect(),
        Ast::MultiHash { elements, .. } => {
            let entries = elements.iter().map(|it| Ok((&it.key, owned(&it.value)?)));
            entries.collect::<Result<Map>>().map(Value::Map)
        }
        Ast::Slice {
            start, stop, step, ..
        } => match data.as_list() {
            Some(items) => slice(items, *start, *stop, *step, allowance),
            None => Ok(Value::Null),
        },
        Ast::Function { name, args, .. } => functions::call(name, args, data, allowance),
        _ => Err(ErrorKind::BadRequest.because("`&` belongs in sort_by, min_by, max_by or map")),
    }
}

fn project(list: &Value, each: &Ast, allowance: &Allowance<'_>) -> Result<Value> {
    let Some(items) = list.as_list() else {
        return Ok(Value::Null);
    };
    let mut kept = Vec::new();
    for item in items {
        let found = evaluate(each, item, allowance)?;
        if *found != Value::Null {
            kept.push(allowance.own(found)?);
        }
    }
    Ok(Value::List(kept))
}

fn item(items: &[Value], index: i32) -> Option<&Value> {
    let base = if index < 0 { items.len() } else { 0 };
    items.get(base.checked_add_signed(index as isize)?)
}

fn slice(
    items: &[Value],
    start: Option<i32>,
    stop: Option<i32>,
    step: i32,
    allowance: &Allowance<'_>,
) -> Result<Value> {
    if step == 0 {
        return Err(ErrorKind::BadRequest.because("a slice's step can't be 0"));
    }
    let length = items.len() as i64;
    // Going backwards, the edge of the range lies after the item that an index names.
    let edge = |index: i32| {
        let index = i64::from(index) + if index < 0 { length } else { 0 };
        (index + i64::from(step < 0)).clamp(0, length) as usize
    };
    let (low, high) = if step > 0 {
        (start, stop)
    } else {
        (stop, start)
    };
    let range = low.map_or(0, edge)..high.map_or(items.len(), edge);
    let within = items.get(range).unwrap_or_default().iter();
    let (stride, copy) = (step.unsigned_abs() as usize, |item| allowance.copy(item));
    if step > 0 {
        within.step_by(stride).map(copy).collect()
    } else {
        within.rev().step_by(stride).map(copy).collect()
    }
}

fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Int(_) | Value::Float(_) => true,
        Value::String(text) | Value::Datetime(text) => !text.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
    }
}

fn compare(comparator: &Comparator, left: &Value, right: &Value) -> Option<bool> {
    let order = order(left, right);
    let equal = || order.map_or_else(|| left == right, Ordering::is_eq);
    match comparator {
        Comparator::Equal => Some(equal()),
        Comparator::NotEqual => Some(!equal()),
        Comparator::LessThan => order.map(Ordering::is_lt),
        Comparator::LessThanEqual => order.map(Ordering::is_le),
        Comparator::GreaterThan => order.map(Ordering::is_gt),
        Comparator::GreaterThanEqual => order.map(Ordering::is_ge),
    }
}

/// Numbers have an order, and so do strings, as in Python's JMESPath: dates are filtered that way.
pub(super) fn order(left: &Value, right: &Value) -> Option<Ordering> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        return Some(left.cmp(right));
    }
    // Past 2^53 floats tie where integers don't, so the whole parts decide a tie.
    let whole = |number: &Value, float: f64| number.as_int().map_or(float as i128, i128::from);
    let (first, second) = (left.as_float()?, right.as_float()?);
    let roughly = first.partial_cmp(&second)?;
    Some(roughly.then(whole(left, first).cmp(&whole(right, second))))
}
