//! A certificate authority for one test.

use std::{fs, path::Path};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, loggia_protocol::random_id());
        let key = KeyPair::generate().expect("a key");
        Self(CertifiedIssuer::self_signed(params, key).expect("a certificate"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Writes `{stem}.pem` and `{stem}.key` for `names`. Returns the `[tls]` table that uses them.
    pub fn issue(&self, stem: &Path, names: &[&str]) -> String {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let key = KeyPair::generate().expect("a key");
        let params = CertificateParams::new(names).expect("host names");
        let certificate = params.signed_by(&key, &self.0).expect("a certificate");
        let (certificate_file, key_file) = (stem.with_extension("pem"), stem.with_extension("key"));
        fs::write(&certificate_file, certificate.pem()).expect("a file");
        fs::write(&key_file, key.serialize_pem()).expect("a file");
        format!("[tls]\ncertificate = {certificate_file:?}\nkey = {key_file:?}\n")
    }

    /// Writes `{stem}.pem` and `{stem}.key` as `openssl req -x509` does: self-signed, and marked as
    /// an authority.
    pub fn self_signed(stem: &Path, names: &[&str], last_year: i32) {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let mut params = CertificateParams::new(names).expect("host names");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(last_year, 12, 31);
        let key = KeyPair::generate().expect("a key");
        let certificate = params.self_signed(&key).expect("a certificate");
        fs::write(stem.with_extension("pem"), certificate.pem()).expect("a file");
        fs::write(stem.with_extension("key"), key.serialize_pem()).expect("a file");
    }

    /// An HTTP client that trusts this authority alone.
    pub fn client(&self) -> reqwest::ClientBuilder {
        let root = reqwest::Certificate::from_pem(self.pem().as_bytes()).expect("a certificate");
        crate::http_builder().tls_certs_only([root])
    }
}
