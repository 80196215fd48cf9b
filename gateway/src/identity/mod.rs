//! Who is asking: sessions, the sign-in provider, and passkeys.

pub mod oauth;
pub mod oidc;
pub mod passkey;
pub mod session;
