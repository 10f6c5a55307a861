//! The words by which enum values appear in JSON, on the command line and in SQL.

use crate::{Period, Stream, Verdict};

/// An enum whose values have short lower-case names, such as `rate_limited`.
pub trait Named: Copy + 'static {
    /// Every value but the unspecified one.
    const ALL: &[Self];

    /// Empty for the unspecified value.
    fn name(self) -> &'static str;

    fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|value| value.name() == name)
    }
}

macro_rules! named {
    ($($kind:ident { $($value:ident = $name:literal),+ $(,)? })+) => {$(
        impl Named for $kind {
            const ALL: &[Self] = &[$(Self::$value),+];

            fn name(self) -> &'static str {
                match self {
                    Self::Unspecified => "",
                    $(Self::$value => $name),+
                }
            }
        }
    )+};
}

// The enums that `toolgate-domain` mirrors take their names from there.
named! {
    Period { Hour = "hour", Day = "day", Week = "week", Month = "month" }
    Stream { Changes = "changes", Others = "others" }
    Verdict { Passed = "passed", Refused = "refused", NotReached = "not_reached", AtCallTime = "at_call_time" }
}
