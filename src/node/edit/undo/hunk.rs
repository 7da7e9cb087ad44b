//! One run of changed lines, with what it takes to find it again in a text that others have edited.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lines::{
    essence, indentation, is_blank, is_heading, is_row, is_rule, lines_of, marker, subject,
};
use super::merge::{likeness, revert_line};
use super::text::{Landmark, Side, Text};
use crate::formats::splice::Splice;

/// What speaks for a line, beside its neighbours, each side of which is worth up to 1. These must
/// not outweigh a neighbour: a twin that has the written value is no stand-in for a line that lost it.
const WORTH_OF_SAME_ORDER: f64 = 0.3;
const WORTH_OF_SAME_VALUE: f64 = 0.2;

#[derive(Serialize, Deserialize)]
pub(super) struct Hunk {
    /// Where `written` started, just after the poke.
    pub offset: usize,
    pub old: String,
    pub written: String,
    /// Above and below.
    sides: [Side; 2],
    blanks_above: usize,
    /// Which of the filled lines that were written it is found by: that with the rarest subject.
    anchor: usize,
    /// How many lines had that subject, and which of them it was. With no such line, how many had
    /// the subject of the first that was removed.
    kin: usize,
    order: usize,
    /// Whether another line was just like it.
    had_twin: bool,
    /// If it only removed rows, the headings of their table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headings: Vec<String>,
}

fn filled(text: &str) -> Vec<&str> {
    let mut lines = lines_of(text);
    lines.retain(|line| !is_blank(line));
    lines
}

impl Hunk {
    /// `old` stood in place of these lines of `text`.
    pub fn new(old: String, span: Range<usize>, text: &Text<'_>) -> Self {
        let rows = text.row_from(span.start)..text.row_from(span.end);
        let lines = rows.clone().filter_map(|row| Some((row, text.row(row)?)));
        let anchor = lines.min_by_key(|(_, line)| text.kin_of(line).len());
        let (row, line) = anchor.unwrap_or((rows.start, old.trim_start_matches('\n')));
        let kin = text.kin_of(line.split_inclusive('\n').next().unwrap_or_default());
        let removes_rows = span.is_empty() && lines_of(&old).into_iter().all(is_row);
        let headings = removes_rows.then(|| text.headings_above(rows.start));
        let headings = headings.flatten().unwrap_or_default();
        Self {
            headings: headings.into_iter().map(String::from).collect(),
            offset: text.offsets[span.start],
            written: text.lines[span.clone()].concat(),
            sides: text.sides(rows.start, rows.end),
            blanks_above: span.start - text.start_of_gap(rows.start),
            anchor: row - rows.start,
            kin: kin.len(),
            order: kin.partition_point(|other| *other < row),
            had_twin: (kin.iter()).any(|it| *it != row && text.row(*it) == Some(line)),
            old,
        }
    }

    /// Whether it changed nothing but padding, blank lines or a last comma.
    pub fn is_cosmetic(&self) -> bool {
        let essences = |text| filled(text).into_iter().map(essence);
        essences(&self.old).eq(essences(&self.written))
    }

    /// What takes it back in `text`; `None` if what it wrote is no longer there, or can't be told
    /// from something else.
    pub fn revert(&self, text: &Text<'_>) -> Option<Splice> {
        let landmarks = self.sides.each_ref().map(|side| text.landmarks(side));
        let search = Search {
            hunk: self,
            text,
            old: filled(&self.old),
            written: filled(&self.written),
            landmarks,
        };
        let (lines, restored) = match search.written.is_empty() {
            true => search.put_back(search.gap()?)?,
            false => search.revert_at(search.place()?)?,
        };
        let span = text.offsets[lines.start]..text.offsets[lines.end];
        Some(Splice::replace(span, restored))
    }
}

/// One hunk being looked for in one text.
struct Search<'a> {
    hunk: &'a Hunk,
    text: &'a Text<'a>,
    /// The hunk's filled lines.
    old: Vec<&'a str>,
    written: Vec<&'a str>,
    landmarks: [Vec<Landmark<'a>>; 2],
}

impl Search<'_> {
    /// What each neighbour above, and each below, is worth if the written lines start at this row.
    fn worths(&self, start: usize) -> [impl Iterator<Item = f64>; 2] {
        let nearest = [start as isize - 1, (start + self.written.len()) as isize];
        [(0, -1), (1, 1)].map(|(side, step)| {
            let landmarks = (0..).zip(&self.landmarks[side]);
            landmarks.map(move |(away, it)| self.text.worth(it, nearest[side] + step * away))
        })
    }

    /// Whether the nearest neighbour above, and that below, are just as they were.
    fn neighbours_stand(&self, start: usize) -> [bool; 2] {
        let rows = [start as isize - 1, (start + self.written.len()) as isize];
        [0, 1].map(|side| {
            let nearest = self.landmarks[side].first();
            nearest.is_some_and(|it| self.text.stands_unchanged(it, rows[side]))
        })
    }

    fn is_one_line(&self) -> bool {
        [&self.hunk.old, &self.hunk.written].map(|text| lines_of(text).len()) == [1, 1]
            && self.old.len() == 1
    }

    fn is_intact_at(&self, start: usize) -> bool {
        let stands = |(row, line)| self.text.row(row).map(essence) == Some(essence(line));
        (start..).zip(self.written.iter().copied()).all(stands)
    }

    /// The row at which the written lines start now, whether or not they have changed.
    fn place(&self) -> Option<usize> {
        let (hunk, text) = (self.hunk, self.text);
        let kin = text.kin_of(self.written.get(hunk.anchor)?);
        let is_hemmed_in = |start: &usize| self.neighbours_stand(*start) == [true; 2];
        if kin.is_empty() {
            // Its subject was renamed.
            let mut places = (0..text.filled.len()).filter(is_hemmed_in);
            return places.next().filter(|_| places.next().is_none());
        }
        let is_one_line = self.is_one_line();
        let rank = |(order, row): (usize, &usize)| {
            let start = row.checked_sub(hunk.anchor)?;
            let likeness = match is_one_line {
                true => likeness(&hunk.old, &hunk.written, text.row(start)?),
                false => 0,
            };
            let sides = self.worths(start).map(|side| side.fold(0.0, f64::max));
            let is_in_order = order == hunk.order && kin.len() == hunk.kin;
            let worth = likeness as f64 * 4.0
                + sides.iter().sum::<f64>()
                + WORTH_OF_SAME_ORDER * f64::from(is_in_order)
                + WORTH_OF_SAME_VALUE * f64::from(self.is_intact_at(start));
            Some((worth, std::cmp::Reverse(order.abs_diff(hunk.order)), start))
        };
        let ranked = kin.iter().enumerate().filter_map(rank);
        let (.., start) = ranked.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
        // With fewer of its kin, it may be the one that is gone.
        let is_certain = kin.len() >= hunk.kin
            || is_hemmed_in(&start)
            || !hunk.had_twin && self.is_intact_at(start);
        is_certain.then_some(start)
    }

    /// The lines to replace, and what with.
    fn revert_at(&self, start: usize) -> Option<(Range<usize>, String)> {
        let (hunk, text) = (self.hunk, self.text);
        let end = start + self.written.len();
        let mut lines = *text.filled.get(start)?..text.filled.get(end - 1)? + 1;
        if self.is_one_line() {
            let line = revert_line(&hunk.old, &hunk.written, text.row(start)?)?;
            return Some((lines, line));
        }
        if !self.is_intact_at(start) || self.has_gained_dependants(start, lines.end) {
            return None;
        }
        let written = lines_of(&hunk.written);
        let above = written.iter().zip(text.lines[..lines.start].iter().rev());
        let below = written.iter().rev().zip(&text.lines[lines.end..]);
        let are_blank = |(then, now): &(&&str, &&str)| is_blank(then) && is_blank(now);
        lines.start -= above.take_while(are_blank).count();
        lines.end += below.take_while(are_blank).count();
        Some((lines, hunk.old.clone()))
    }

    /// Whether lines were added below that can't stand without these: children, or a table's rows.
    fn has_gained_dependants(&self, start: usize, next_line: usize) -> bool {
        let (Some(first), Some(next)) = (self.text.row(start), self.text.lines.get(next_line))
        else {
            return false;
        };
        let starts_table = self.written.iter().any(|line| is_rule(line));
        let depends = indentation(next) > indentation(first) || starts_table && next.contains('|');
        depends && !is_blank(next) && self.worths(start)[1].next() == Some(0.0)
    }

    /// The lines to replace, and the removed ones as they fit there now.
    fn put_back(&self, gap: Range<usize>) -> Option<(Range<usize>, String)> {
        let row = self.text.row_from(gap.start);
        if !self.hunk.headings.is_empty() && !self.columns_stand(row) {
            return None;
        }
        let Some((then, now)) = self.change_of_marker(row) else {
            return Some((gap, self.hunk.old.clone()));
        };
        let marked = |line: &str| match line.strip_prefix(then) {
            Some(rest) => [now, rest].concat(),
            None => line.to_owned(),
        };
        Some((
            gap,
            lines_of(&self.hunk.old).into_iter().map(marked).collect(),
        ))
    }

    /// Whether each cell would be under its own heading, though that may have been renamed.
    fn columns_stand(&self, row: usize) -> bool {
        let now = self.text.headings_above(row).unwrap_or_default();
        self.hunk.headings.iter().enumerate().all(|(at, then)| {
            (now.get(at)).is_some_and(|it| it == then || !now.contains(&then.as_str()))
        })
    }

    /// A removed item's marker, and what a neighbour that shared it has now. With another marker
    /// than theirs it would split the list.
    fn change_of_marker(&self, row: usize) -> Option<(&str, &str)> {
        let own = marker(self.old.first()?)?;
        let rows = [row.checked_sub(1), Some(row)];
        self.hunk.sides.iter().zip(rows).find_map(|(side, row)| {
            let (then, now) = (side.0.first()?, self.text.row(row?)?);
            let is_sibling = marker(then) == Some(own) && subject(then) == subject(now);
            Some((own, marker(now).filter(|_| is_sibling)?))
        })
    }

    /// Where lines that were only removed go back: the blank lines, if any, that they replace.
    fn gap(&self) -> Option<Range<usize>> {
        let (hunk, text) = (self.hunk, self.text);
        let first = self.old.first().copied().unwrap_or_default();
        if is_heading(first) && text.kin_of(first).len() > hunk.kin {
            return None;
        }
        let blanks = |row: usize| {
            let end = text.filled.get(row).copied().unwrap_or(text.lines.len());
            text.start_of_gap(row)..end
        };
        let rank = |row: usize| {
            let fading = |side: &mut dyn Iterator<Item = f64>| {
                side.zip([1.0, 0.5, 0.25]).map(|(it, by)| it * by).sum()
            };
            let [above, below]: [f64; 2] = self.worths(row).map(|mut side| fading(&mut side));
            // It must not split a block, nor take over what was added to the line above.
            let adopts = |next: &str| match is_heading(first) {
                true => !is_heading(next),
                false => indentation(next) > indentation(first),
            };
            let is_awkward = blanks(row).len() < hunk.blanks_above
                || !self.neighbours_stand(row)[1] && text.row(row).is_some_and(adopts);
            // A block's last line belongs with what was above it, more than with the next block.
            let ends_block = hunk.blanks_above == 0 && !blanks(row).is_empty();
            let below = if ends_block { below / 2.0 } else { below };
            let worth = (above + below) * if is_awkward { 0.1 } else { 1.0 };
            let distance = text.offsets[blanks(row).start].abs_diff(hunk.offset);
            (worth, std::cmp::Reverse(distance), row)
        };
        let ranked = (0..=text.filled.len()).map(rank).filter(|it| it.0 > 0.0);
        let (.., row) = ranked.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
        let blanks = blanks(row);
        let start = blanks.end.min(blanks.start + hunk.blanks_above);
        Some(start..blanks.end.min(start + lines_of(&hunk.written).len()))
    }
}
