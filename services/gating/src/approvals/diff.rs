//! The lines in which two long texts differ.

use std::time::Instant;

use similar::TextDiff;

/// Text on one line that is no longer than this is easier to compare whole.
const SHORT_BYTES: usize = 200;
const CONTEXT_LINES: usize = 2;

/// In the form of `TargetChange.diff`. Past `deadline` it is still right, but may mark more lines than it has to.
pub(super) fn of_lines(before: &str, after: &str, deadline: Instant) -> Option<String> {
    if [before, after].iter().all(|text| text.len() <= SHORT_BYTES && !text.contains('\n')) {
        return None;
    }
    let [old, new] = [before, after].map(|text| text.split('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
    let (mut lines, mut shown_up_to) = (Vec::new(), 0);
    for group in diff.grouped_ops(CONTEXT_LINES) {
        lines.extend(group.first().filter(|first| first.old_range().start > 0).map(|_| "@@".to_owned()));
        let changes = group.iter().flat_map(|step| diff.iter_changes(step));
        lines.extend(changes.map(|change| format!("{}{}", change.tag(), change.value())));
        shown_up_to = group.last().map_or(0, |last| last.old_range().end);
    }
    lines.extend((shown_up_to < old.len()).then(|| "@@".into()));
    Some(lines.join("\n")).filter(|_| before != after)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn diff(before: &str, after: &str) -> Option<String> {
        of_lines(before, after, Instant::now() + Duration::from_secs(60))
    }

    #[test]
    fn only_the_lines_around_a_change_are_given() {
        let changed = diff("a\nb\nc\nd\ne\nf\ng", "a\nb\nc\n@@\ne\nf\ng");
        assert_eq!(changed.unwrap(), "@@\n b\n c\n-d\n+@@\n e\n f\n@@");
        assert_eq!(diff("a", "a\n").unwrap(), " a\n+");
        assert_eq!([diff("a", "b"), diff("a\nb", "a\nb")], [None, None]);
    }

    #[test]
    fn no_changed_line_is_left_out_even_when_time_is_up() {
        let mut random = fastrand::Rng::with_seed(16);
        for round in 0..500 {
            let [before, after] = [(); 2].map(|()| (0..random.u8(2..30)).map(|_| random.u8(..4)).collect::<Vec<_>>());
            let text = |lines: &[u8]| lines.iter().map(u8::to_string).collect::<Vec<_>>().join("\n");
            let deadline = Instant::now() + Duration::from_secs(60 * (round % 2));
            let diff = of_lines(&text(&before), &text(&after), deadline).unwrap_or_default();
            for line in 0..4 {
                let marked = |mark: char| diff.lines().filter(|it| *it == format!("{mark}{line}")).count();
                let count = |lines: &[u8]| lines.iter().filter(|it| **it == line).count();
                assert_eq!(count(&before) + marked('+'), count(&after) + marked('-'), "{diff}");
            }
        }
    }
}
