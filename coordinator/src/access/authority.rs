//! The coordinator's own certificate authority and signing key. They live in the store, and are made at first start.

use dimout_model::{Failure, Result};
use dimout_proto::token::fingerprint;
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertificateSigningRequestParams, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose, PublicKeyData,
};
use ring::{rand::SystemRandom, signature::Ed25519KeyPair};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::store::{Store, sql};

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// As PEM.
    pub certificate: String,
    pub fingerprint: String,
    /// Signs audit packs, and nothing else.
    pub(crate) signer: Ed25519KeyPair,
}

/// A certificate says only that this CA made it. Whose it is, the store says, by its fingerprint.
pub struct Issued {
    pub pem: String,
    pub fingerprint: String,
}

impl Authority {
    pub async fn load_or_make(store: &Store) -> Result<Self> {
        let key = new_key()?;
        let mut parameters = named("dimout authority", CertificateParams::default());
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let fresh = parameters.self_signed(&key).map_err(Failure::internal)?;

        let mut db = store.write().await?;
        sql!("INSERT INTO authority VALUES (1, $1, $2) ON CONFLICT DO NOTHING", fresh.pem(), key.serialize_pem())
            .run(&mut db)
            .await?;
        let (certificate, key): (String, String) =
            sql!("SELECT certificate, private_key FROM authority").one(&mut db).await?;
        let fresh = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).map_err(Failure::internal)?;
        sql!("INSERT INTO signing_key VALUES (1, $1) ON CONFLICT DO NOTHING", fresh.as_ref().to_vec())
            .run(&mut db)
            .await?;
        let (signer,): (Vec<u8>,) = sql!("SELECT pkcs8 FROM signing_key").one(&mut db).await?;
        db.commit().await?;

        let key = KeyPair::from_pem(&key).map_err(Failure::internal)?;
        let der = CertificateDer::from_pem_slice(certificate.as_bytes()).map_err(Failure::internal)?;
        let issuer = Issuer::from_ca_cert_der(&der, key).map_err(Failure::internal)?;
        let signer = Ed25519KeyPair::from_pkcs8(&signer).map_err(Failure::internal)?;
        Ok(Self { issuer, fingerprint: fingerprint(&der), certificate, signer })
    }

    /// PEM that holds a new certificate for `host`, the CA's certificate, and the new key.
    pub fn server(&self, host: &str) -> Result<String> {
        let key = new_key()?;
        let parameters = CertificateParams::new([host.to_owned()])
            .map_err(|error| Failure::invalid(format!("\"{host}\" cannot be a server's name: {error}")))?;
        let certificate = self.sign(named(host, parameters), ExtendedKeyUsagePurpose::ServerAuth, &key)?;
        Ok(certificate.pem() + &self.certificate + &key.serialize_pem())
    }

    /// Takes only the public key from the request, whatever else it asks for.
    pub fn agent(&self, host: &str, signing_request: &str) -> Result<Issued> {
        let request = CertificateSigningRequestParams::from_pem(signing_request)
            .map_err(|error| Failure::invalid(format!("the signing request cannot be read: {error}")))?;
        self.client(&format!("agent {host}"), &request.public_key)
    }

    /// The host that a certificate of this CA was made for.
    pub fn host_in(certificate: &[u8]) -> Option<String> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let name = certificate.subject().iter_common_name().next()?.as_str().ok()?;
        name.strip_prefix("agent ").map(Into::into)
    }

    /// Its PEM holds the new key too.
    pub fn operator(&self, name: &str) -> Result<Issued> {
        let key = new_key()?;
        let issued = self.client(&format!("operator {name}"), &key)?;
        Ok(Issued { pem: issued.pem + &key.serialize_pem(), ..issued })
    }

    fn client(&self, name: &str, key: &impl PublicKeyData) -> Result<Issued> {
        let certificate =
            self.sign(named(name, CertificateParams::default()), ExtendedKeyUsagePurpose::ClientAuth, key)?;
        Ok(Issued { pem: certificate.pem(), fingerprint: fingerprint(certificate.der()) })
    }

    // Certificates carry no useful dates: old hosts have wrong clocks, and expiry and revocation are rows.
    fn sign(
        &self,
        mut parameters: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
        key: &impl PublicKeyData,
    ) -> Result<Certificate> {
        parameters.extended_key_usages = vec![purpose];
        parameters.use_authority_key_identifier_extension = true;
        parameters.signed_by(key, &self.issuer).map_err(Failure::internal)
    }
}

fn named(name: &str, mut parameters: CertificateParams) -> CertificateParams {
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

/// rcgen's default is P-384, for which ring has no fast code: a handshake would cost several times as much.
fn new_key() -> Result<KeyPair> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(Failure::internal)
}
