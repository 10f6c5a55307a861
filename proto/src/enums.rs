//! Converts between the wire's enums and those of `toolgate-domain`. A value that only one side has does not compile.

use std::fmt;

use toolgate_domain as domain;

use crate::Named;

/// A wire number that is unspecified, or that this version does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadEnum {
    kind: &'static str,
    number: i32,
}

impl fmt::Display for BadEnum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            0 => write!(f, "a {} is required", self.kind),
            number => write!(f, "{number} is not a known {}", self.kind),
        }
    }
}

impl std::error::Error for BadEnum {}

macro_rules! mirror {
    ($($kind:ident { $($value:ident),+ $(,)? })+) => {$(
        impl From<domain::$kind> for crate::$kind {
            fn from(value: domain::$kind) -> Self {
                match value {
                    $(domain::$kind::$value => Self::$value),+
                }
            }
        }

        impl crate::$kind {
            /// The number for a message's field.
            pub fn encode(value: domain::$kind) -> i32 {
                Self::from(value).into()
            }

            /// Reads a required field. prost's getter would turn an unknown number into the default.
            pub fn decode(number: i32) -> Result<domain::$kind, BadEnum> {
                Self::decode_optional(number)?.ok_or(BadEnum { kind: stringify!($kind), number })
            }

            /// Reads a field that may be unspecified.
            pub fn decode_optional(number: i32) -> Result<Option<domain::$kind>, BadEnum> {
                Self::try_from(number).map(Self::specified).or(Err(BadEnum { kind: stringify!($kind), number }))
            }

            fn specified(self) -> Option<domain::$kind> {
                match self {
                    Self::Unspecified => None,
                    $(Self::$value => Some(domain::$kind::$value)),+
                }
            }
        }

        impl Named for crate::$kind {
            const ALL: &[Self] = &[$(Self::$value),+];

            fn name(self) -> &'static str {
                self.specified().map_or("", domain::$kind::name)
            }
        }
    )+};
}

mirror! {
    Scope { Read, Content, Full }
    Surface { Mcp, Assistant }
    TokenKind { Api, Session, Grant, App }
    Effect { Read, Write, Publish, Bulk, Delete, Approve }
    Risk { Low, High }
    Source { Mcp, Assistant, Grpc, Admin }
    Reason {
        UnknownTool, RateLimited, Edition, ReadOnly, Disabled, AdminOnly, InvalidArguments, Rule, NotPreviewed,
        NoIdentity, UpstreamRefused, UpstreamFailed, OutcomeUnknown, ResultTooLarge, Unavailable, Changed,
    }
    ActionStatus {
        AutoRun, Previewed, Confirmed, Pending, Approved, Skipped, Expired, Refused, Errored, Running, Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scope;

    #[test]
    fn an_unknown_or_missing_number_is_an_error_and_never_a_default() {
        for scope in domain::Scope::ALL {
            assert_eq!(Scope::decode(Scope::encode(scope)), Ok(scope));
        }
        assert_eq!(Scope::decode_optional(0), Ok(None));
        assert_eq!(Scope::decode(0).unwrap_err().to_string(), "a Scope is required");
        assert_eq!(Scope::decode_optional(9).unwrap_err().to_string(), "9 is not a known Scope");
    }
}
