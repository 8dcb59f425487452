//! The page in `web/` and the schema, from the binary.

use axum::Router;
use axum::routing::get;
use http::header;
use include_dir::{Dir, include_dir};

static WEB: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");
const SCHEMA: &[u8] = include_bytes!("../../../proto/divisorgame/v1/divisor_game.proto");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn routes() -> Router {
    let files = WEB.files().filter_map(|file| Some((file.path().to_str()?, file.contents())));
    let mut router = Router::new();
    for (name, contents) in files.chain([("divisor_game.proto", SCHEMA)]) {
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            Some("proto") => "text/plain; charset=utf-8",
            _ => continue,
        };
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // A cache could mix the modules of two releases.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router = router.route(&path, get((headers, contents)));
    }
    router
}
