//! A persona's sessions follow the config, as other sessions follow the provider.

use loggia_database::Database;

use super::{Person, store};
use crate::{
    base::store::{
        lock::{self, Lock},
        transaction::decode,
    },
    config::Config,
};

pub fn of(config: &Config) -> Vec<Person> {
    let personas = config.signin.demo.iter().flat_map(|demo| &demo.personas);
    let people = personas.map(|persona| Person {
        sub: persona.id.clone(),
        name: persona.name.clone(),
        email: persona.email.clone(),
        roles: persona.roles.clone(),
        ..Person::default()
    });
    people.collect()
}

/// Ends the sessions of any persona that is not among `personas`, and updates the others.
pub async fn follow(database: &Database, personas: &[Person]) -> sqlx::Result<()> {
    let sessions = sqlx::query_as::<_, (String, String)>(
        "SELECT id, person FROM sessions
         WHERE NOT EXISTS (SELECT 1 FROM oidc_links WHERE session = sessions.id)",
    );
    for (id, stored) in sessions.fetch_all(database.readers()).await? {
        let stored: Person = decode(&stored)?;
        let persona = personas.iter().find(|persona| persona.sub == stored.sub);
        if persona == Some(&stored) {
            continue;
        }
        let mut transaction = lock::begin(database, Lock::Person(&stored.sub)).await?;
        match persona {
            Some(persona) => store::set_person(&mut transaction, &id, persona).await?,
            None => store::sign_out(&mut transaction, &id, &stored.sub, "persona_removed").await?,
        }
        transaction.commit().await?;
    }
    Ok(())
}
