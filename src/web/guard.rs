//! Who may call: every request, gRPC included, passes through here.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, Version, header, uri::Authority};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

const MIN_TOKEN_LENGTH: usize = 16;

const RESPONSE_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The secret that clients present. It has no `Debug`, so it cannot end up in a log.
#[derive(Clone)]
pub struct Token(Arc<str>);

impl Token {
    pub fn new(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() < MIN_TOKEN_LENGTH || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "a token needs at least {MIN_TOKEN_LENGTH} ASCII characters, without spaces; `openssl rand -hex 24` makes one"
            ));
        }
        Ok(Self(text.into()))
    }

    /// The value of an `authorization` header.
    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }

    fn admits(&self, authorization: &str) -> bool {
        authorization.split_once(' ').is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && token.as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}

pub async fn guard(State(token): State<Option<Token>>, request: Request, next: Next) -> Response {
    let is_grpc = text(&request, "content-type").is_some_and(|kind| kind.starts_with("application/grpc"));
    let mut response = match refusal(&request, token.as_ref(), is_grpc) {
        None => next.run(request).await,
        Some((status, why)) if is_grpc && request.version() == Version::HTTP_2 => {
            let code = if status == StatusCode::UNAUTHORIZED {
                tonic::Code::Unauthenticated
            } else {
                tonic::Code::PermissionDenied
            };
            tonic::Status::new(code, why).into_http::<axum::body::Body>().into_response()
        }
        Some(refusal) => refusal.into_response(),
    };
    if !is_grpc {
        // The gRPC router answers any unknown path as an unimplemented call.
        if response.headers().contains_key("grpc-status") {
            response = StatusCode::NOT_FOUND.into_response();
        }
        response.headers_mut().extend(
            RESPONSE_HEADERS
                .map(|(name, value)| (header::HeaderName::from_static(name), HeaderValue::from_static(value))),
        );
    }
    response
}

fn text<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn refusal(request: &Request, token: Option<&Token>, is_grpc: bool) -> Option<(StatusCode, &'static str)> {
    let path = request.uri().path();
    let is_asset = super::ASSETS.iter().any(|(asset, ..)| *asset == path);
    let host = text(request, "host").or(request.uri().authority().map(Authority::as_str)).unwrap_or_default();
    let origin = text(request, "origin");

    let foreign_origin = origin
        .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, origin)| !origin.eq_ignore_ascii_case(host)));
    let foreign_fetch = text(request, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    if foreign_origin || foreign_fetch && !is_asset {
        return Some((StatusCode::FORBIDDEN, "requests from other sites are refused"));
    }
    // A site can point its own name at this machine (DNS rebinding). It cannot know a token, and a
    // browser never sends gRPC over HTTP/2 without an Origin, so proxies may use any name for that.
    let is_native_client = is_grpc && request.version() == Version::HTTP_2 && origin.is_none();
    match token {
        None if !is_native_client && !is_local(host) => Some((
            StatusCode::FORBIDDEN,
            "without a token, the daemon answers only to localhost and loopback addresses",
        )),
        Some(token)
            if !is_asset
                && !path.starts_with("/grpc.health.v1.")
                && !text(request, "authorization").is_some_and(|given| token.admits(given)) =>
        {
            Some((StatusCode::UNAUTHORIZED, "the token is missing or wrong"))
        }
        _ => None,
    }
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
