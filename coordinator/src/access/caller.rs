//! The caller of an operation, and the checks that every operation begins with.

use std::{fmt, str::FromStr};

use dimout_model::{Code, Failure, Result};

use crate::store::{Db, Id, sql};

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Looks.
    Viewer,
    /// Records facts and decisions, and starts work.
    Operator,
    /// Admits hosts and people, and changes settings.
    Admin,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Admin];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        })
    }
}

impl FromStr for Role {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL
            .into_iter()
            .find(|role| role.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| Failure::invalid(format!("\"{text}\" is not a role")).hint("use viewer, operator or admin"))
    }
}

#[derive(Clone, Debug)]
pub enum Caller {
    Nobody,
    Agent {
        host: Id,
    },
    Operator {
        name: String,
        role: Role,
    },
    /// An API token of the person named.
    Token {
        name: String,
        role: Role,
    },
}

impl Caller {
    /// The holder of a certificate that this coordinator issued.
    pub(crate) async fn by_certificate(db: &mut Db, fingerprint: &str) -> Result<Self> {
        let holder = sql!(
            "SELECT c.host_id, o.name, o.role, c.superseded, c.expires FROM certificates c LEFT JOIN operators o ON o.name = c.operator
             WHERE c.fingerprint = $1 AND c.revoked IS NULL",
            fingerprint
        );
        match holder.optional::<(Option<Id>, Option<String>, Option<String>, Option<i64>, Option<i64>)>(db).await? {
            Some((Some(host), .., superseded, expires)) => {
                crate::hosts::in_force(superseded, expires).map(|()| Self::Agent { host })
            }
            Some((None, Some(name), Some(role), ..)) => Ok(Self::Operator { name, role: role.parse()? }),
            _ => Err(crate::hosts::revoked()),
        }
    }

    /// The name of the person calling, if they have at least the role `needed`.
    pub fn operator(&self, needed: Role) -> Result<&str> {
        match self {
            Self::Operator { name, role } | Self::Token { name, role } if *role >= needed => Ok(name),
            Self::Token { role, .. } => {
                Err(Failure::new(Code::Forbidden, format!("this needs the role {needed}, and the token has {role}"))
                    .hint("`dimout tokens add --role` makes one that may do more"))
            }
            Self::Operator { name, role } => {
                Err(Failure::new(Code::Forbidden, format!("this needs the role {needed}, and {name} has {role}"))
                    .hint("ask an admin"))
            }
            Self::Agent { .. } => Err(Failure::new(Code::Forbidden, "an agent cannot do what operators do")),
            Self::Nobody => Err(not_signed_in()),
        }
    }

    /// The same, but never for a token, which could otherwise make a way in that outlasts it or may do more.
    pub fn person(&self, needed: Role) -> Result<&str> {
        match self {
            Self::Token { .. } => Err(Failure::new(Code::Forbidden, "a token cannot give anybody access")
                .hint("do this under your own login")),
            _ => self.operator(needed),
        }
    }

    /// The host whose agent is calling. It may speak for no other.
    pub fn agent(&self) -> Result<Id> {
        match self {
            Self::Agent { host } => Ok(*host),
            Self::Operator { .. } | Self::Token { .. } => {
                Err(Failure::new(Code::Forbidden, "only an agent can do this"))
            }
            Self::Nobody => Err(not_signed_in()),
        }
    }
}

fn not_signed_in() -> Failure {
    Failure::new(Code::Unauthenticated, "you are not signed in").hint("`dimout link` prints a link that signs you in")
}
