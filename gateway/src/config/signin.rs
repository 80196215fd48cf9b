//! `[signin]` and `[session]`.

use std::collections::BTreeSet;

use super::{
    DemoSignIn, Mistake, Persona, Place, SessionLimits, SignIn, Table, Value, choose_from, oidc,
    services,
};

pub fn session(value: &Value) -> Option<SessionLimits> {
    let table = value.table()?;
    let idle = table.or("idle", "'8h'", Value::duration);
    let lifetime = table.or("lifetime", "'24h'", Value::duration);
    Some(SessionLimits { idle: idle?, lifetime: lifetime? })
}

pub fn read(root: &Table) -> Option<SignIn> {
    let nobody = "nobody can sign in";
    let fix = "add `[signin.oidc]`, or `[signin.demo.personas.ID]` with a `name` and `roles`";
    if root.lacks("signin") {
        root.refuse::<()>(nobody, fix);
    }
    let table = root.optional("signin", Value::table)?;
    if table.is_empty() {
        table.refuse::<()>(nobody, fix);
    }
    let demo = table.optional("demo", demo);
    let oidc = table.optional("oidc", oidc::read);
    let services = table.optional("services", services::read).unwrap_or_default();
    Some(SignIn { demo, oidc, services })
}

/// Each mention of a role that nobody can have. A rule for it would never apply.
pub fn ungranted_roles(signin: &SignIn, mentions: Vec<(String, Place)>) -> Vec<Mistake> {
    let of_personas = signin.demo.iter().flat_map(|demo| &demo.personas).flat_map(|it| &it.roles);
    let of_provider = signin.oidc.iter().flat_map(|oidc| &oidc.roles).map(|(role, _)| role);
    let of_services = signin.services.iter().flat_map(|service| &service.roles);
    let granted = of_personas.chain(of_provider).chain(of_services);
    let granted: BTreeSet<_> = granted.map(String::as_str).collect();
    let granted = Vec::from_iter(granted);
    let ungranted = mentions.into_iter().filter(|(role, _)| !granted.contains(&role.as_str()));
    let mistake = |(role, place): (String, Place)| {
        let problem = format!("nothing under `[signin]` grants the role {role:?}");
        place.mistake(problem, choose_from(&role, &granted))
    };
    ungranted.map(mistake).collect()
}

fn demo(value: &Value) -> Option<DemoSignIn> {
    let table = value.table()?;
    let example = r#"{ chen = { name = "Chen Xiao", roles = ["employee"] } }"#;
    let personas = table.required("personas", example, |value| {
        let personas: Vec<_> = value.map(persona)?.collect();
        if personas.is_empty() {
            return value.refuse("there is no persona", format!("write it like {example}"));
        }
        Some(personas)
    });
    let allow_remote = table.or("allow_remote", "false", Value::flag);
    Some(DemoSignIn { allow_remote: allow_remote?, personas: personas.unwrap_or_default() })
}

fn persona(id: &str, value: &Value) -> Option<Persona> {
    let table = value.table()?;
    let name = table.required("name", r#""Chen Xiao""#, Value::line);
    let email = table.optional("email", Value::line);
    let roles = table.required("roles", r#"["employee"]"#, |value| value.list(Value::role));
    let id = check_id(id, "persona", &table);
    Some(Persona { id: id?, name: name?, email: email.unwrap_or_default(), roles: roles? })
}

/// With no colon, a persona's id is never the `sub` of a service or of a provider's person.
pub fn check_id(id: &str, kind: &str, table: &Table) -> Option<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !(1..=64).contains(&id.len()) || !id.chars().all(allowed) {
        let fix = "use up to 64 letters, digits, hyphens, dots and underscores";
        return table.refuse(format!("this cannot be a {kind}'s id"), fix);
    }
    Some(id.into())
}
