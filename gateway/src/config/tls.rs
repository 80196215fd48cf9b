//! `[tls]`, and the certificates that an app's `ca` names.

use std::sync::Arc;

use rustls::{
    RootCertStore,
    client::verify_server_name,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::ParsedCertificate,
    sign::CertifiedKey,
};

use super::{KnownApps, PublicUrl, Value, source::read_text};

pub fn read(
    value: &Value,
    public_url: Option<&PublicUrl>,
    known: &mut KnownApps,
) -> Option<Arc<CertifiedKey>> {
    let table = value.table()?;
    let chain = table.required("certificate", r#""fullchain.pem""#, certificates);
    let key = table.required("key", r#""privkey.pem""#, |value| {
        let key = PrivateKeyDer::from_pem_slice(pem(value)?.as_bytes()).ok();
        key.or_else(|| value.refuse("the file has no private key", "give an unencrypted PEM key"))
    });
    let public_url = public_url?;
    if !public_url.is_https() {
        return table.refuse("`public_url` is not https", "change it, or remove `[tls]`");
    }
    let certified = match CertifiedKey::from_der(chain?, key?, &aws_lc_rs::default_provider()) {
        Ok(certified) => certified,
        Err(cause) => {
            let fix = "give the key of the first certificate in the file";
            return table.refuse(format!("the key and the certificate are no pair: {cause}"), fix);
        }
    };

    // A team's new app must not take the others down, so this fails only `loggia check`.
    let own_hosts = known.apps.iter().filter(|app| !app.shared_origin);
    let app_hosts = own_hosts.map(|app| format!("{}.{}", app.id, public_url.host()));
    let mut hosts = std::iter::once(public_url.host().to_owned()).chain(app_hosts);
    if let Some(host) = hosts.find(|host| !covers(&certified.cert[0], host)) {
        let fix = format!("get a certificate for {0} and *.{0}", public_url.host());
        let problem = format!("the certificate is not valid for {host}");
        known.loose_ends.push(table.place().mistake(problem, fix));
    }
    Some(Arc::new(certified))
}

pub fn authorities(value: &Value) -> Option<Vec<CertificateDer<'static>>> {
    let authorities = certificates(value)?;
    match RootCertStore::empty().add_parsable_certificates(authorities.clone()) {
        (_, 0) => Some(authorities),
        _ => value.refuse("a certificate in the file is damaged", "export it again, as PEM"),
    }
}

fn certificates(value: &Value) -> Option<Vec<CertificateDer<'static>>> {
    let text = pem(value)?;
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    let found = found.ok().filter(|found| !found.is_empty());
    found.or_else(|| value.refuse("the file has no readable certificate", "give a PEM file"))
}

fn pem(value: &Value) -> Option<String> {
    let path = value.path()?;
    match read_text(&path) {
        Ok(text) => Some(text.trim_start_matches('\u{feff}').into()),
        Err(cause) => value.refuse(
            format!("cannot read {}: {cause}", path.display()),
            "name a PEM file that the gateway's user may read",
        ),
    }
}

fn covers(certificate: &CertificateDer, host: &str) -> bool {
    let name = ServerName::try_from(host.trim_matches(['[', ']']));
    let (Ok(certificate), Ok(name)) = (ParsedCertificate::try_from(certificate), name) else {
        return false;
    };
    verify_server_name(&certificate, &name).is_ok()
}
