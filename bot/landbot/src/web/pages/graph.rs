//! A plan's order, drawn as git draws branches: a lane runs down from each step to those after it.
//!
//! Each step has a picture of its own, as tall as its text, so the graph fits any width of screen.

use maud::{Markup, html};

const RADIUS: usize = 10;
/// How far down its picture a step's circle is.
const MIDDLE: usize = 20;
const WIDEST: usize = 96;

/// What crosses one step's row.
#[derive(Debug, PartialEq)]
pub(super) struct Row {
    lane: usize,
    /// The lanes that lead into the step.
    arriving: Vec<usize>,
    /// Those that go on to a later step.
    passing: Vec<usize>,
    /// A later step comes after this one.
    leaves: bool,
}

/// `after[step]` lists the steps that come before it. One that is not earlier, as in a cycle, gets no line.
pub(super) fn lay_out(after: &[Vec<usize>]) -> Vec<Row> {
    let is_awaited_beyond =
        |step: usize, row: usize| after[row + 1..].iter().any(|it| it.contains(&step));
    let mut rows: Vec<Row> = Vec::new();
    for (step, earlier) in after.iter().enumerate() {
        let arriving: Vec<usize> = (earlier.iter())
            .filter_map(|it| Some(rows.get(*it)?.lane))
            .collect();
        let passing: Vec<usize> = (0..step)
            .filter(|it| is_awaited_beyond(*it, step))
            .map(|it| rows[it].lane)
            .collect();
        rows.push(Row {
            lane: (0..).find(|lane| !passing.contains(lane)).unwrap_or(0),
            arriving,
            passing,
            leaves: is_awaited_beyond(step, step),
        });
    }
    rows
}

pub(super) fn draw(rows: &[Row], step: usize) -> Markup {
    let last_lane = rows.iter().map(|row| row.lane).max().unwrap_or(0);
    let spacing = (WIDEST / last_lane.max(1)).min(2 * RADIUS);
    let across = |lane: usize| RADIUS + 1 + lane * spacing;
    let (row, top) = (&rows[step], MIDDLE - RADIUS);
    let x = across(row.lane);
    html! {
        svg width=(across(last_lane) + RADIUS + 1) aria-hidden="true" {
            @for lane in &row.passing {
                line x1=(across(*lane)) x2=(across(*lane)) y1="0" y2="100%" {}
            }
            @for lane in &row.arriving {
                @if *lane == row.lane {
                    path.edge d={ "M" (x) " 0V" (top) } {}
                    path.arrow d={ "M" (x) " " (top) "l-4-7h8z" } {}
                } @else {
                    path.edge d={ "M" (across(*lane)) " 0Q" (across(*lane)) " " (MIDDLE) " " (x) " " (MIDDLE) } {}
                }
            }
            @if row.leaves {
                line x1=(x) x2=(x) y1=(MIDDLE) y2="100%" {}
            }
            circle cx=(x) cy=(MIDDLE) r=(RADIUS) {}
            text x=(x) y=(MIDDLE) { (step + 1) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(after: &[Vec<usize>]) -> Vec<(usize, Vec<usize>, Vec<usize>, bool)> {
        let rows = lay_out(after).into_iter();
        rows.map(|it| (it.lane, it.arriving, it.passing, it.leaves))
            .collect()
    }

    #[test]
    fn a_diamond_forks_and_joins() {
        assert_eq!(
            lanes(&[vec![], vec![0], vec![0], vec![1, 2]]),
            [
                (0, vec![], vec![], true),
                (1, vec![0], vec![0], true),
                (0, vec![0], vec![1], true),
                (0, vec![1, 0], vec![], false),
            ]
        );
    }

    #[test]
    fn a_cycle_is_drawn_one_way() {
        assert_eq!(
            lanes(&[vec![1], vec![0, 1]]),
            [(0, vec![], vec![], true), (0, vec![0], vec![], false)]
        );
    }
}
