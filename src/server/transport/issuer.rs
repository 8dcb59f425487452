//! An authority's name, in a form that is equal however a tool has written it.

use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc4519::{C, CN, L, O, OU, ST};
use x509_cert::der::{self, Any, AnyRef, Tag};
use x509_cert::ext::pkix::name::DirectoryString;
use x509_cert::name::Name;

/// Tools that rebuild a name from Go's `pkix.Name`, as cfssl does for a list, change its string
/// types and its order, and lose attributes such as an email address. These ones survive, and so
/// does the last CN.
const COMPARED: [ObjectIdentifier; 5] = [C, ST, L, O, OU];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Issuer(Vec<(ObjectIdentifier, String)>);

impl Issuer {
    pub fn new(name: &Name) -> Self {
        let compared = name.iter().filter(|attribute| COMPARED.contains(&attribute.oid));
        let common_name = name.iter().filter(|attribute| attribute.oid == CN).last();
        let mut attributes: Vec<_> =
            compared.chain(common_name).map(|it| (it.oid, text(&it.value))).collect();
        attributes.sort();
        Self(attributes)
    }

    /// From the contents of a name's SEQUENCE, as webpki gives them.
    pub fn from_contents(contents: &[u8]) -> der::Result<Self> {
        Ok(Self::new(&AnyRef::new(Tag::Sequence, contents)?.decode_as()?))
    }
}

/// Letter case and spacing make no difference to a name (RFC 5280, section 7.1).
fn text(value: &Any) -> String {
    // What is left is an IA5String, or a T61String past ASCII. OpenSSL reads those as Latin-1.
    let latin1 = |_| value.value().iter().copied().map(char::from).collect();
    let text = DirectoryString::try_from(value).map_or_else(latin1, String::from);
    text.to_lowercase().split_whitespace().collect()
}
