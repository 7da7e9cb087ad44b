//! Turns a VM with Lua's standard libraries into a sandbox, with the files of the prelude.

use std::hash::{BuildHasher, RandomState};

use super::call_state::CallState;
use super::vm::{Index, Kind, NULL, Native, Next, Shape, Slot, Stack};
use super::{failure, guards, library, sharing};
use crate::engines::Signature;
use crate::error::{ErrorKind, Result};

/// The first file is given the natives. It returns `runtime`, which the others are given.
const PRELUDE: [&str; 4] = [
    include_str!("../../../lua-stdlib/sandbox/runtime.lua"),
    include_str!("../../../lua-stdlib/sandbox/metatables.lua"),
    include_str!("../../../lua-stdlib/sandbox/standard.lua"),
    include_str!("../../../lua-stdlib/sandbox/globals.lua"),
];

/// What the prelude is given to work with. `runtime.lua` describes each.
const NATIVES: &[(&str, Native)] = &[
    ("assigner", assigner),
    ("compile", compile),
    ("config", |stack| give_slot(stack, Slot::Config)),
    ("copy", copy),
    ("entropy", entropy),
    ("expect_nil", |stack| {
        stack.mark_impure();
        update_call(stack, |call| call.expects_nil.set(true))
    }),
    ("first_use", first_use),
    ("is_stopped", is_stopped),
    ("library", library::open),
    ("needs_undo", |stack| {
        update_call(stack, |call| call.needs_undo.set(true))
    }),
    ("print", print),
    ("root", |stack| give_slot(stack, Slot::Root)),
    ("set_datetime_metatable", |stack| {
        stack.push_copy(1);
        stack.set_slot(Slot::DatetimeMetatable);
        Next::Return(0)
    }),
    ("taint", |stack| {
        update_call(stack, |call| call.is_tainted.set(true))
    }),
    ("step", |stack| library::parallel::step(stack)),
];

/// What the prelude leaves in `runtime.exports`.
const EXPORTS: [(&str, Slot); 11] = [
    ("map_metatable", Slot::MapMetatable),
    ("config_metatable", Slot::ConfigMetatable),
    ("globals", Slot::Globals),
    ("datetime_metatable", Slot::DatetimeMetatable),
    ("error_metatable", Slot::ErrorMetatable),
    ("displaced_metatables", Slot::DisplacedMetatables),
    ("setmetatable", Slot::SetMetatable),
    ("expect_nil", Slot::ExpectNil),
    ("undo", Slot::Undo),
    ("xpcall", Slot::ProtectedCall),
    ("tostring", Slot::ToString),
];

pub(super) fn install(stack: &mut Stack, functions: &[Signature]) -> Result<()> {
    stack.make_slots();
    stack.push_coroutine();
    stack.set_slot(Slot::Root);
    stack.push_function(failure::handle, 0);
    stack.set_slot(Slot::Handler);
    for (name, slot) in [("config", Slot::ConfigName), ("result", Slot::ResultName)] {
        stack.push_bytes(name);
        stack.set_slot(slot);
    }
    describe_null(stack);

    let natives = push_natives(stack, functions);
    let runtime = run_file(stack, PRELUDE[0], natives)?;
    for source in &PRELUDE[1..] {
        run_file(stack, source, runtime)?;
    }
    let exports = stack.push_field(runtime, "exports");
    for (name, slot) in EXPORTS {
        stack.push_field(exports, name);
        stack.set_slot(slot);
    }
    Ok(())
}

fn run_file(stack: &mut Stack, source: &'static str, argument: Index) -> Result<Index> {
    let name = format!("={}", failure::OWN_CODE);
    let compiled = stack.compile_once(source, name.as_bytes());
    let returned = compiled.and_then(|_| {
        stack.push_copy(argument);
        stack.call(1)
    });
    returned.map_err(|_| {
        let why = String::from_utf8_lossy(stack.bytes(stack.top()).unwrap_or_default());
        ErrorKind::Unavailable.because(format!("Lua could not be started: {why}"))
    })
}

fn push_natives(stack: &mut Stack, functions: &[Signature]) -> Index {
    let natives = stack.push_table(0, 2 * NATIVES.len());
    for &(name, native) in NATIVES.iter().chain(&sharing::NATIVES) {
        stack.set_field(natives, name, |stack| stack.push_function(native, 0));
    }
    stack.set_field(natives, "null", |stack| stack.push_token(NULL));
    stack.set_field(natives, "shapes", |stack| {
        let shapes = stack.push_table(0, Shape::ALL.len());
        for (shape, name) in Shape::ALL {
            stack.set_field(shapes, name, |stack| stack.push_token(shape as usize));
        }
    });
    stack.set_field(natives, "originals", guards::install);
    stack.set_field(natives, "library_names", library::push_global_names);
    stack.set_field(natives, "hosted", |stack| {
        library::hosted::push_all(stack, functions)
    });
    natives
}

/// All tokens share a metatable, and `null` is the only one that a fence sees.
fn describe_null(stack: &mut Stack) {
    let null = stack.push_token(NULL);
    let metatable = stack.push_table(0, 3);
    for field in ["__name", "__metatable"] {
        stack.set_field(metatable, field, |stack| stack.push_bytes("null"));
    }
    let to_string: Native = |stack| {
        stack.push_bytes("null");
        Next::Return(1)
    };
    stack.set_field(metatable, "__tostring", |stack| {
        stack.push_function(to_string, 0)
    });
    stack.share(metatable);
    stack.set_metatable(null);
    stack.pop();
}

fn give_slot(stack: &mut Stack, slot: Slot) -> Next {
    stack.push_slot(slot);
    Next::Return(1)
}

fn update_call(stack: &mut Stack, set: fn(&CallState)) -> Next {
    stack.call_state().map(set);
    Next::Return(0)
}

fn is_stopped(stack: &mut Stack) -> Next {
    stack.push_boolean(stack.watch().check().is_err());
    Next::Return(1)
}

fn copy(stack: &mut Stack) -> Next {
    stack.push_shallow_copy(1);
    Next::Return(1)
}

/// Whether the call hasn't yet used the library that has this bit. It now has.
fn first_use(stack: &mut Stack) -> Next {
    let bit = stack.integer(1).unwrap_or_default().cast_unsigned();
    let given = stack.call_state().map(|call| &call.libraries_given);
    stack.push_boolean(given.is_some_and(|given| given.replace(given.get() | bit) & bit == 0));
    Next::Return(1)
}

/// Wraps the globals' `__newindex`, so that the `result = …` of every call runs no Lua.
fn assigner(stack: &mut Stack) -> Next {
    let assign: Native = |stack| {
        let result = stack.push_slot(Slot::ResultName);
        if stack.kind(2) != Kind::String || stack.address(2) != stack.address(result) {
            stack.push_upvalue(1);
            return Next::Delegate;
        }
        if stack.kind(3) == Kind::Nil {
            return update_call(stack, |call| {
                call.result_is_null.set(call.expects_nil.get())
            });
        }
        stack.push_copy(3);
        stack.set_entry(1);
        Next::Return(0)
    };
    stack.push_copy(1);
    stack.push_function(assign, 1);
    Next::Return(1)
}

/// Lua seeds its generator from the second and an address, which two VMs can share.
fn entropy(stack: &mut Stack) -> Next {
    stack.push_integer(RandomState::new().hash_one(()).cast_signed());
    Next::Return(1)
}

fn compile(stack: &mut Stack) -> Next {
    let text = stack.argument_bytes(1).unwrap_or_default();
    let name = stack.argument_bytes(2).unwrap_or(text);
    stack.push_nil();
    let Ok(function) = stack.compile(text, name) else {
        return Next::Return(2);
    };
    stack.push_copy(stack.argument(3));
    stack.set_environment(function);
    Next::Return(1)
}

fn print(stack: &mut Stack) -> Next {
    let Some(call) = stack.call_state() else {
        return Next::Return(0);
    };
    stack.mark_impure();
    // One byte more than the logs keep, so that they know of the cut.
    let longest = call.services.limits.log_size.saturating_add(1);
    let mut line = Vec::new();
    for position in 1..=stack.argument_count() {
        stack.push_slot(Slot::ToString);
        stack.push_copy(position);
        let Ok(text) = stack.call(1) else {
            return Next::Raise;
        };
        if position > 1 {
            line.push(b'\t');
        }
        let text = stack.bytes(text).unwrap_or_default();
        line.extend(&text[..text.len().min(longest.saturating_sub(line.len()))]);
        stack.pop();
    }
    call.job.logs.push(&String::from_utf8_lossy(&line));
    call.printed.set(true);
    Next::Return(0)
}
