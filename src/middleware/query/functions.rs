//! JMESPath's functions: ours where maps or expressions pass through, the crate's for the rest.

use std::cmp::Ordering;

use jmespath::ast::Ast;
use jmespath::{Context, DEFAULT_RUNTIME, Rcvar, Variable};

use super::Allowance;
use super::evaluate::{evaluate, order};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

pub(super) fn call(
    name: &str,
    trees: &[Ast],
    data: &Value,
    allowance: &Allowance<'_>,
) -> Result<Value> {
    match (name, trees) {
        ("map", [Ast::Expref { ast, .. }, list])
        | ("sort_by" | "min_by" | "max_by", [list, Ast::Expref { ast, .. }]) => {
            call_with_expression(name, &*evaluate(list, data, allowance)?, ast, allowance)
        }
        _ => {
            let values = trees.iter().map(|tree| evaluate(tree, data, allowance));
            let values = values.collect::<Result<Vec<_>>>()?;
            let arguments: Vec<&Value> = values.iter().map(AsRef::as_ref).collect();
            call_with_values(name, &arguments, allowance)
        }
    }
}

fn call_with_expression(
    name: &str,
    list: &Value,
    key: &Ast,
    allowance: &Allowance<'_>,
) -> Result<Value> {
    let refuse = |what: &str| ErrorKind::BadRequest.because(format!("{name} needs {what}"));
    if *list == Value::Null {
        return Ok(Value::Null);
    }
    let items = list.as_list().ok_or_else(|| refuse("a list"))?;
    let keys = items.iter().map(|item| evaluate(key, item, allowance));
    if name == "map" {
        return keys.map(|key| allowance.own(key?)).collect();
    }
    let keys = keys.collect::<Result<Vec<_>>>()?;
    if keys.iter().any(|key| order(key, &keys[0]).is_none()) {
        return Err(refuse("keys that are all numbers or all strings"));
    }
    let mut keyed: Vec<_> = keys.iter().zip(items).collect();
    keyed.sort_by(|(left, _), (right, _)| {
        let ascending = order(left, right).unwrap_or(Ordering::Equal);
        match name {
            "max_by" => ascending.reverse(),
            _ => ascending,
        }
    });
    let mut sorted = keyed.into_iter().map(|(_, item)| allowance.copy(item));
    match name {
        "sort_by" => sorted.collect(),
        _ => sorted.next().unwrap_or(Ok(Value::Null)),
    }
}

fn call_with_values(name: &str, arguments: &[&Value], allowance: &Allowance<'_>) -> Result<Value> {
    let copy = |value| allowance.copy(value);
    match (name, arguments) {
        ("length", [Value::List(items)]) => Ok(items.len().into()),
        ("avg", [Value::List(items)]) if items.is_empty() => Ok(Value::Null),
        ("keys", [Value::Map(map)]) => copy(&map.keys().collect()),
        ("values", [Value::Map(map)]) => map.iter().map(|(_, it)| allowance.copy(it)).collect(),
        ("reverse", [Value::List(items)]) => {
            items.iter().rev().map(|it| allowance.copy(it)).collect()
        }
        ("to_array", [list @ Value::List(_)]) => allowance.copy(list),
        ("to_array", [value]) => Ok(Value::List(vec![allowance.copy(value)?])),
        ("to_string", [value]) => allowance.copy(&value.to_text().into_owned().into()),
        ("not_null", [_, ..]) => {
            let found = arguments.iter().find(|value| ***value != Value::Null);
            found.map_or(Ok(Value::Null), |value| allowance.copy(value))
        }
        ("merge", [_, ..]) if arguments.iter().all(|value| value.as_map().is_some()) => {
            let maps = arguments.iter().filter_map(|value| value.as_map());
            let entries = maps.flat_map(Map::iter);
            let copies = entries.map(|(key, value)| Ok((key, allowance.copy(value)?)));
            copies.collect::<Result<Map>>().map(Value::Map)
        }
        ("join", [Value::String(glue), Value::List(items)]) => {
            allowance.spend(glue.len().saturating_mul(items.len()))?;
            delegate(name, arguments, allowance)
        }
        _ => delegate(name, arguments, allowance),
    }
}

/// A function that refuses a missing value gives null, so that its cell is blank.
fn delegate(name: &str, arguments: &[&Value], allowance: &Allowance<'_>) -> Result<Value> {
    let refuse = |why: String| ErrorKind::BadRequest.because(why);
    let function = DEFAULT_RUNTIME
        .get_function(name)
        .ok_or_else(|| refuse(format!("JMESPath has no function `{name}`")))?;
    allowance.spend(arguments.iter().map(|value| value.footprint()).sum())?;
    let variables: Vec<Rcvar> = arguments.iter().copied().map(to_variable).collect();
    match function.evaluate(&variables, &mut Context::new("", &DEFAULT_RUNTIME)) {
        Ok(result) => Ok(match from_variable(&result) {
            // The crate does its arithmetic in floats.
            Value::Float(number)
                if matches!(name, "abs" | "ceil" | "floor" | "sum")
                    && number == (number as i64) as f64 =>
            {
                Value::Int(number as i64)
            }
            other => other,
        }),
        Err(_) if arguments.contains(&&Value::Null) => Ok(Value::Null),
        Err(why) => Err(refuse(format!("{name}: {}", why.reason))),
    }
}

pub(super) fn to_variable(value: &Value) -> Rcvar {
    Rcvar::new(match value {
        Value::Null => Variable::Null,
        Value::Bool(flag) => Variable::Bool(*flag),
        Value::Int(number) => Variable::Number((*number).into()),
        Value::Float(number) => {
            serde_json::Number::from_f64(*number).map_or(Variable::Null, Variable::Number)
        }
        Value::String(text) | Value::Datetime(text) => Variable::String(text.clone()),
        Value::List(items) => Variable::Array(items.iter().map(to_variable).collect()),
        Value::Map(map) => {
            let mut entries = std::collections::BTreeMap::new();
            entries.extend(map.iter().map(|(key, it)| (key.into(), to_variable(it))));
            Variable::Object(entries)
        }
    })
}

pub(super) fn from_variable(variable: &Variable) -> Value {
    match variable {
        Variable::Null | Variable::Expref(_) => Value::Null,
        Variable::Bool(flag) => Value::Bool(*flag),
        Variable::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().into(), Value::Int),
        Variable::String(text) => text.as_str().into(),
        Variable::Array(items) => items.iter().map(|item| from_variable(item)).collect(),
        Variable::Object(map) => {
            let entries = map.iter().map(|(key, it)| (key, from_variable(it)));
            Value::Map(entries.collect())
        }
    }
}
