//! Who is calling, and what they may do. Nothing is open to an anonymous caller.

mod authority;
mod caller;
mod operators;
pub(crate) mod pages;
pub(crate) mod sessions;
mod sign_on;
pub(crate) mod tokens;

pub use authority::Authority;
pub use caller::{Caller, Role};
pub(crate) use operators::local_admin;
pub use operators::{add_operator, admit, change_role, list_operators, remove_operator};
pub use sessions::{make_login_code, sign_in_link};
pub(crate) use sign_on::SETTINGS;
pub use tokens::{add_token, list_tokens, log_in, revoke_token};

use dimout_proto::access::*;

crate::grpc::service!(access_server::Access, access_server::AccessServer {
    add_operator(AddOperatorRequest) -> Identity = add_operator,
    admit(AdmitRequest) -> Operator = admit,
    change_role(ChangeRoleRequest) -> Operator = change_role,
    list_operators(ListOperatorsRequest) -> Operators = list_operators,
    remove_operator(RemoveOperatorRequest) -> Operator = remove_operator,
    sign_in_link(SignInLinkRequest) -> Link = sign_in_link,
    make_login_code(SignInLinkRequest) -> LoginCode = make_login_code,
    log_in(LogInRequest) -> ApiToken = log_in,
    add_token(AddTokenRequest) -> ApiToken = add_token,
    list_tokens(ListTokensRequest) -> ApiTokens = list_tokens,
    revoke_token(RevokeTokenRequest) -> ApiToken = revoke_token,
});

/// 192 random bits, in hex.
pub fn secret() -> String {
    let bytes = ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new());
    hex::encode(bytes.expect("the operating system has no random numbers").expose())
}

/// What the store keeps of a secret.
pub fn hash(secret: &str) -> String {
    dimout_proto::token::fingerprint(secret.as_bytes())
}

/// A secret, with all that a CLI needs to find this coordinator and know it.
fn with_address(app: &crate::App, secret: String) -> String {
    let (address, authority) = (app.address.clone(), app.authority.fingerprint.clone());
    dimout_proto::token::Token { address, authority, secret }.to_string()
}
