//! A text in which lines are found by their subjects and their neighbours.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::lines::{clipped, essence, is_blank, is_row, is_rule, subject};

const NEIGHBOURS: usize = 3;

/// The filled lines on one side of a place, nearest first. An empty one is the text's edge.
#[derive(Serialize, Deserialize)]
pub(super) struct Side(pub Vec<String>);

pub(super) struct Text<'a> {
    pub lines: &'a [&'a str],
    /// Where each line starts, and where the last one ends.
    pub offsets: Vec<usize>,
    /// The lines that aren't blank. A *row* is a place in this list.
    pub filled: Vec<usize>,
    rows_by_subject: HashMap<&'a str, Vec<usize>>,
    essences: OnceCell<(Vec<String>, HashMap<String, usize>)>,
    rules: OnceCell<Vec<usize>>,
}

/// A line to look for, and what finding it is worth: the rarer, the more.
pub(super) struct Landmark<'s> {
    essence: Option<String>,
    subject: &'s str,
    worth_if_same: f64,
    worth_if_changed: f64,
}

impl<'a> Text<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        let (mut offsets, mut filled) = (vec![0], Vec::new());
        let mut rows_by_subject = HashMap::<_, Vec<_>>::new();
        for (at, line) in lines.iter().enumerate() {
            offsets.push(offsets[at] + line.len());
            if !is_blank(line) {
                let rows = rows_by_subject.entry(subject(line)).or_default();
                rows.push(filled.len());
                filled.push(at);
            }
        }
        Self {
            lines,
            offsets,
            filled,
            rows_by_subject,
            essences: OnceCell::new(),
            rules: OnceCell::new(),
        }
    }

    pub fn row(&self, row: usize) -> Option<&'a str> {
        self.filled.get(row).map(|at| self.lines[*at])
    }

    /// The first row at or after a line.
    pub fn row_from(&self, line: usize) -> usize {
        self.filled.partition_point(|at| *at < line)
    }

    /// The first line after the row before this one.
    pub fn start_of_gap(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |above| self.filled[above] + 1)
    }

    /// The rows that have the same subject as this line.
    pub fn kin_of(&self, line: &str) -> &[usize] {
        (self.rows_by_subject.get(subject(line))).map_or(&[], Vec::as_slice)
    }

    /// The headings of the table that a line would join if it were put before this row.
    pub fn headings_above(&self, row: usize) -> Option<Vec<&'a str>> {
        (self.row(row.checked_sub(1)?)).filter(|line| is_row(line) || is_rule(line))?;
        let rules = self.rules.get_or_init(|| {
            let is_a_rule = |row: &usize| self.row(*row).is_some_and(is_rule);
            (0..self.filled.len()).filter(is_a_rule).collect()
        });
        let rule = rules[..rules.partition_point(|it| *it < row)].last()?;
        let head = self.row(rule.checked_sub(1)?)?;
        let cells = head.trim_ascii().trim_matches('|').split('|');
        Some(cells.map(str::trim_ascii).collect())
    }

    /// The rows above `start`, and those from `end` on.
    pub fn sides(&self, start: usize, end: usize) -> [Side; 2] {
        let side = |rows: &mut dyn Iterator<Item = usize>| {
            let lines = rows.map_while(|row| self.row(row)).map(clipped).chain([""]);
            Side(lines.take(NEIGHBOURS).map(String::from).collect())
        };
        [side(&mut (0..start).rev()), side(&mut (end..))]
    }

    pub fn landmarks<'s>(&self, side: &'s Side) -> Vec<Landmark<'s>> {
        let landmark = |line: &'s String| {
            let essence = (!line.is_empty()).then(|| essence(line));
            let twins = essence.as_ref().and_then(|it| self.essences().1.get(it));
            Landmark {
                worth_if_same: 1.0 / twins.map_or(1.0, |count| *count as f64),
                worth_if_changed: 0.5 / self.kin_of(line).len().max(1) as f64,
                subject: subject(line),
                essence,
            }
        };
        side.0.iter().map(landmark).collect()
    }

    /// What the landmark is worth at a row, which may be just past either end.
    pub fn worth(&self, landmark: &Landmark<'_>, row: isize) -> f64 {
        let found = usize::try_from(row)
            .ok()
            .filter(|it| *it < self.filled.len());
        match (&landmark.essence, found) {
            (None, None) if row == -1 || row == self.filled.len() as isize => 1.0,
            (Some(essence), Some(row)) if *essence == self.essences().0[row] => {
                landmark.worth_if_same
            }
            (Some(_), Some(row)) if self.row(row).map(subject) == Some(landmark.subject) => {
                landmark.worth_if_changed
            }
            _ => 0.0,
        }
    }

    pub fn stands_unchanged(&self, landmark: &Landmark<'_>, row: isize) -> bool {
        let found = usize::try_from(row).ok();
        landmark.essence.as_ref() == found.and_then(|row| self.essences().0.get(row))
    }

    /// Each row's essence, and how many rows have it.
    fn essences(&self) -> &(Vec<String>, HashMap<String, usize>) {
        self.essences.get_or_init(|| {
            let rows = self.filled.iter().map(|at| self.lines[*at]);
            let essences: Vec<_> = rows.map(|line| essence(clipped(line))).collect();
            let mut counts = HashMap::new();
            for essence in &essences {
                *counts.entry(essence.clone()).or_default() += 1;
            }
            (essences, counts)
        })
    }
}
