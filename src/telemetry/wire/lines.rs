//! Cuts what a client sends into request lines, in bounded memory.

use std::mem;

/// Why a line is not a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BadLine {
    TooLong,
    NotUtf8,
    /// The start of an HTTP request. Any web page can make a browser send one to a loopback port,
    /// so the lines after it must not be taken for requests.
    Http,
}

pub(crate) struct Splitter {
    /// The longest line in bytes, without its ending.
    limit: usize,
    partial: Vec<u8>,
    /// The rest of this line is skipped, since it has been refused.
    skipping: bool,
}

impl Splitter {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            partial: Vec::new(),
            skipping: false,
        }
    }

    /// Returns the lines that `bytes` completes, trimmed, and leaves out blank ones. A line that is
    /// too long is refused as soon as that is known.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Vec<Result<String, BadLine>> {
        let pieces = bytes.split_inclusive(|&byte| byte == b'\n');
        pieces.filter_map(|piece| self.take(piece)).collect()
    }

    fn take(&mut self, piece: &[u8]) -> Option<Result<String, BadLine>> {
        let ends = piece.ends_with(b"\n");
        if self.skipping {
            self.skipping = !ends;
            return None;
        }
        self.partial
            .extend(&piece[..piece.len() - usize::from(ends)]);
        let length = self.partial.len() - usize::from(self.partial.ends_with(b"\r"));
        let too_long = length > self.limit;
        if !ends && !too_long {
            return None;
        }
        self.skipping = !ends;
        let line = mem::take(&mut self.partial);
        if starts_like_http(&line) && (too_long || ends_like_http(&line)) {
            return Some(Err(BadLine::Http));
        }
        if too_long {
            return Some(Err(BadLine::TooLong));
        }
        match std::str::from_utf8(&line).map(|line| line.trim_start_matches('\u{feff}').trim()) {
            Ok("") => None,
            Ok(line) => Some(Ok(line.to_owned())),
            Err(_) => Some(Err(BadLine::NotUtf8)),
        }
    }
}

/// These are the methods that a browser sends before a server has agreed to anything.
fn starts_like_http(line: &[u8]) -> bool {
    let starts = ["GET /", "HEAD /", "POST /", "OPTIONS /"];
    starts
        .iter()
        .any(|start| line.starts_with(start.as_bytes()))
}

fn ends_like_http(line: &[u8]) -> bool {
    let last_word = line.rsplit(|&byte| byte == b' ').next();
    last_word.is_some_and(|word| word.starts_with(b"HTTP/"))
}

#[cfg(test)]
mod tests {
    use super::BadLine::*;
    use super::*;

    #[test]
    fn lines_are_the_same_however_the_bytes_arrive() {
        let input = b"\xef\xbb\xbfone\r\n\n  two words \n\xff\n123456789012\r\n1234567890123\n\
            a line that is far too long\nGET /a\nGET / HTTP/1\nPOST /long/long/path HTTP/1.1\nrest";
        let line = |text: &str| Ok(text.to_owned());
        let expected = [
            line("one"),
            line("two words"),
            Err(NotUtf8),
            line("123456789012"),
            Err(TooLong),
            Err(TooLong),
            line("GET /a"),
            Err(Http),
            Err(Http),
        ];
        for size in 1..input.len() {
            let mut splitter = Splitter::new(12);
            let lines = Vec::from_iter(input.chunks(size).flat_map(|bytes| splitter.feed(bytes)));
            assert_eq!(lines, expected, "in pieces of {size}");
        }
    }
}
