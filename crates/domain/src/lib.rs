//! The enums that every part of toolgate shares, each value with the name that users and stores know it by.
//!
//! Unlike their protobuf twins they have no "unspecified" value. `toolgate-proto` converts between the two.

/// Defines an enum with `ALL` and `name`.
macro_rules! named_enum {
    ($(#[$meta:meta])* $kind:ident { $($(#[$value_meta:meta])* $value:ident = $name:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $(#[$meta])*
        pub enum $kind {
            $($(#[$value_meta])* $value),+
        }

        impl $kind {
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$value),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$value => $name),+
                }
            }
        }
    };
}

mod access;
mod action;
mod text;

pub use access::{Effect, Risk, Scope, Surface, TokenKind};
pub use action::{ActionStatus, Reason, Source};
pub use text::{is_unprintable, spell_out_unseen};

/// What everyone is told while the installation is paused. Services know that refusal by these words.
pub const PAUSED: &str = "toolgate is paused, as after a restore or a failover, so nothing was changed; ask \
    whoever runs toolgate to resume it";
