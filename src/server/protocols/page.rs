//! The page in `web/` and the schema, from the binary.

use http::{HeaderValue, Response, StatusCode, header};
use include_dir::{Dir, include_dir};

use super::response::{ResponseBody, whole};

static WEB: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");
const SCHEMA: &[u8] = include_bytes!("../../../proto/divisorgame/v1/divisor_game.proto");

/// The hash is that of the one script within `index.html`. The browser tests fail if it is wrong.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; \
    script-src-elem 'self' 'sha256-BldUdbFzLUlYUkgscoFPuxn86sCimOpBhbVh5qsSYas='; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn file(path: &str) -> Option<Response<ResponseBody>> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let contents = match name {
        "divisor_game.proto" => SCHEMA,
        _ => WEB.get_file(name)?.contents(),
    };
    let kind = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "proto" => "text/plain; charset=utf-8",
        _ => return None,
    };
    let mut response = whole(StatusCode::OK, kind, contents);
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // A cache could mix the modules of two releases.
        (header::CACHE_CONTROL, "no-cache"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Some(response)
}
