//! What a rule knows of a call, besides its arguments.

use loggia_protocol::Annotations;

use crate::base::tool_name::ToolName;

/// Who is calling what.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub user: User<'a>,
    /// The client, for a call through `/mcp`.
    pub client: Option<&'a str>,
    /// As registered, with the app's prefix.
    pub tool: &'a ToolName,
    pub annotations: Annotations,
}

#[derive(Clone, Copy)]
pub struct User<'a> {
    pub sub: &'a str,
    pub name: &'a str,
    pub email: &'a str,
    pub roles: &'a [String],
}

/// One of a tool's annotations.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Hint {
    ReadOnly,
    UntrustedContent,
    Consequential,
}

impl Hint {
    pub const ALL: [(&str, Self); 3] = [
        ("read_only", Self::ReadOnly),
        ("untrusted_content", Self::UntrustedContent),
        ("consequential", Self::Consequential),
    ];

    pub fn of(self, annotations: &mut Annotations) -> &mut bool {
        match self {
            Self::ReadOnly => &mut annotations.read_only_hint,
            Self::UntrustedContent => &mut annotations.untrusted_content_hint,
            Self::Consequential => &mut annotations.consequential_hint,
        }
    }
}
