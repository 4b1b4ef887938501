//! Just enough HTTP to be scraped: one request for each connection.

/// The most bytes that a request's line and headers may take.
const HEAD_LIMIT: usize = 16 << 10;
const HEADER_LIMIT: usize = 100;

/// The response to what a client has sent so far, or `None` if that is not a whole request yet.
pub(crate) fn respond(received: &[u8], metrics: impl FnOnce() -> String) -> Option<String> {
    let mut headers = [httparse::EMPTY_HEADER; HEADER_LIMIT];
    let mut request = httparse::Request::new(&mut headers);
    let parsed = request.parse(&received[..received.len().min(HEAD_LIMIT)]);
    let (status, body) = match parsed {
        Ok(httparse::Status::Partial) if received.len() < HEAD_LIMIT => return None,
        Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => (
            "431 Request Header Fields Too Large",
            format!("a request may have {HEADER_LIMIT} headers and {HEAD_LIMIT} bytes\n"),
        ),
        Err(error) => ("400 Bad Request", format!("not HTTP/1: {error}\n")),
        Ok(_) if !request.path.is_some_and(is_metrics) => {
            ("404 Not Found", "the metrics are at /metrics\n".to_owned())
        }
        Ok(_) if matches!(request.method, Some("GET" | "HEAD")) => ("200 OK", metrics()),
        Ok(_) => ("405 Method Not Allowed", "use GET\n".to_owned()),
    };
    Some(match request.method {
        Some("HEAD") => head(status, &body),
        _ => head(status, &body) + &body,
    })
}

/// The response to a connection that has to make way for a newer one.
pub(crate) fn displaced(limit: usize) -> String {
    let body = format!("too many connections: the limit is {limit}, and this was the oldest\n");
    head("503 Service Unavailable", &body) + &body
}

fn is_metrics(target: &str) -> bool {
    let path = target.split_once('?').map_or(target, |(path, _query)| path);
    // The absolute form, which RFC 9112 has servers accept, puts a scheme and a host first.
    let path = match path.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => rest.trim_start_matches(|c| c != '/'),
        _ => path,
    };
    path.trim_end_matches('/').eq_ignore_ascii_case("/metrics")
}

fn head(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\n\
         Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\n\
         Allow: GET, HEAD\r\n\
         X-Content-Type-Options: nosniff\r\n\
         Connection: close\r\n\r\n",
        body.len()
    )
}
