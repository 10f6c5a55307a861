//! Which tools have a stem, and with what weight.

/// The tools that one caller may see.
pub struct Visible {
    /// For each tool, all ones or zero.
    mask: Box<[u8]>,
    count: usize,
}

/// Takes one answer for each tool, in the order of the index.
impl FromIterator<bool> for Visible {
    fn from_iter<I: IntoIterator<Item = bool>>(tools: I) -> Self {
        let mask: Box<[u8]> = tools.into_iter().map(|is_visible| if is_visible { u8::MAX } else { 0 }).collect();
        Self { count: mask.iter().filter(|mask| **mask != 0).count(), mask }
    }
}

impl Visible {
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn has(&self, tool: usize) -> bool {
        self.mask.get(tool).is_some_and(|mask| *mask != 0)
    }
}

pub(crate) enum Postings {
    Few(Box<[(u32, u8)]>),
    /// A weight for every tool, zero if it lacks the stem. Loops over these compile to vector instructions.
    Many(Box<[u8]>),
}

impl Postings {
    /// With more than one tool in this many, `Many` is faster, and takes at most four times the memory.
    const DENSE_FROM: usize = 32;

    pub(crate) fn new(having: Vec<(u32, u8)>, tools: usize) -> Self {
        if having.len() * Self::DENSE_FROM < tools {
            return Self::Few(having.into());
        }
        let mut weights = vec![0; tools];
        for (tool, weight) in having {
            if let Some(slot) = weights.get_mut(tool as usize) {
                *slot = weight;
            }
        }
        Self::Many(weights.into())
    }

    pub(crate) fn count(&self, visible: &Visible) -> usize {
        // A count that fits in a byte lets one instruction take many tools.
        const RUN: usize = 224;
        let count_run = |(weights, masks): (&[u8], &[u8])| {
            usize::from(weights.iter().zip(masks).map(|(weight, mask)| u8::from(weight & mask != 0)).sum::<u8>())
        };
        match self {
            Self::Few(having) => having.iter().filter(|(tool, _)| visible.has(*tool as usize)).count(),
            Self::Many(weights) => weights.chunks(RUN).zip(visible.mask.chunks(RUN)).map(count_run).sum(),
        }
    }

    /// Whether `test` holds for every tool that has the stem, hidden or not.
    pub(crate) fn all(&self, test: impl Fn(usize) -> bool) -> bool {
        match self {
            Self::Few(having) => having.iter().all(|(tool, _)| test(*tool as usize)),
            Self::Many(weights) => weights.iter().enumerate().all(|(tool, weight)| *weight == 0 || test(tool)),
        }
    }

    /// Raises each tool's entry of `best` to its weight times `factor`, if that is more.
    pub(crate) fn raise(&self, best: &mut [i16], factor: i8) {
        let raise = |best: &mut i16, weight: u8| *best = (*best).max(i16::from(weight) * i16::from(factor));
        match self {
            Self::Few(having) => {
                for (tool, weight) in having {
                    if let Some(best) = best.get_mut(*tool as usize) {
                        raise(best, *weight);
                    }
                }
            }
            Self::Many(weights) => best.iter_mut().zip(weights).for_each(|(best, weight)| raise(best, *weight)),
        }
    }
}
