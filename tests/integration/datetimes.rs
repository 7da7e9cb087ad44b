//! Lua's datetimes, beside Python's.

use crate::rig::*;

const LUA: &str = r#"
result = list.map(config.cases, function(case)
  local moment = time.parse(case.unix):in_zone(case.zone)
  local later, valid, replaced = moment + case.seconds, pcall(moment.replace, moment, case.fields)
  return {
    moment, later, later - moment + 0.0, moment < later, moment <= later, moment == later,
    moment.year, moment.weekday, moment.microsecond, moment:strftime("%a %j %H:%M:%S.%f %Z"),
    valid and replaced,
  }
end)"#;

const PYTHON: &str = r#"
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo

def replace(moment, fields):
    try:
        new = moment.replace(**fields, fold=0)
    except ValueError:
        return False
    other = new.replace(fold=1)
    is_repeated = other.utcoffset() < new.utcoffset()
    if is_repeated and other.utcoffset() == moment.utcoffset():
        return other
    return new.astimezone(timezone.utc).astimezone(moment.tzinfo)

def row(unix, zone, seconds, fields):
    start = datetime.fromtimestamp(unix, timezone.utc)
    end = start + timedelta(seconds=seconds)
    moment, later = start.astimezone(ZoneInfo(zone)), end.astimezone(ZoneInfo(zone))
    return [
        moment, later, (end - start).total_seconds(), start < end, start <= end, start == end,
        moment.year, moment.weekday(), moment.microsecond, moment.strftime("%a %j %H:%M:%S.%f %Z"),
        replace(moment, fields),
    ]

result = [row(**case) for case in config["cases"]]"#;

const CASES: &str = r#"
import random
dice = random.Random(1)
ranges = {"year": (1890, 2036), "month": (1, 12), "day": (1, 31), "hour": (0, 4), "minute": (0, 60),
          "second": (0, 59), "microsecond": (0, 999_999)}
changes_of_oslos_clocks = [1774746000, 1792890000]
result = {"cases": [{
    "unix": dice.choice([*changes_of_oslos_clocks, dice.randrange(-2**31, 2**31 - 10**8)])
        + dice.randrange(-40_000, 40_000) / 4,
    "zone": dice.choice(["Europe/Oslo", "UTC", "America/St_Johns", "Africa/Monrovia"]),
    "seconds": dice.choice([0, 0.25, -3600, dice.randrange(-10**7, 10**7)]),
    "fields": {name: dice.randint(*ranges[name]) for name in dice.sample(list(ranges), dice.randrange(4))},
} for _ in range(1000)]}"#;

#[test]
fn arithmetic_zones_and_replace_agree_with_python() {
    let project = Project::new();
    project.node("cases", fetch("python", CASES));
    project.node("lua", fetch("lua", LUA));
    project.node("python", fetch("python", PYTHON));
    let server = project.serve("");
    let cases = server.call("cases", json!({})).data();
    let [ours, theirs] = ["lua", "python"].map(|node| server.call(node, cases.clone()).data());
    for (at, case) in cases["cases"].as_array().unwrap().iter().enumerate() {
        assert_eq!(ours[at], theirs[at], "{case}");
    }
}

#[test]
fn a_misuse_is_named_at_its_line() {
    for (code, words) in [
        ("moment:replace{hours = 1}", "no option `hours`"),
        ("moment:replace{month = 2, day = 30}", "day"),
        ("moment:replace{hour = 1000}", "`hour`"),
        ("moment:replace{microsecond = 1000000}", "`microsecond`"),
        (
            "moment.replace{hour = 1}",
            "a datetime was expected, not a table",
        ),
        ("moment:in_zone()", "a zone's name, not a nil"),
        ("moment + '1'", "a number of seconds, not a string"),
        ("moment < 5", "a datetime was expected, not a number"),
    ] {
        let code = format!("local moment = time.parse(0)\nresult = {code}");
        let reply = Project::new().node("n", fetch("lua", &code)).json("call n");
        assert_eq!(reply.has(words).error("fence_error")["line"], 4, "{code}");
    }
}
