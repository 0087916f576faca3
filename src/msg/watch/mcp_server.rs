//! An MCP server with no tools. Codex keeps such a server running, which is how it holds a standby.

use std::io::{BufRead, Write};

use serde_json::{Value, json};

const METHOD_NOT_FOUND: i32 = -32601;

/// Answers each request, one JSON message to a line, until the input closes.
pub fn serve(input: impl BufRead, mut output: impl Write) {
    for line in input.split(b'\n').map_while(Result::ok) {
        if let Some(response) = serde_json::from_slice(&line).ok().as_ref().and_then(respond) {
            let _ = writeln!(output, "{response}").and_then(|()| output.flush());
        }
    }
}

/// A notification has no id, and gets no response.
fn respond(request: &Value) -> Option<Value> {
    let id = request.get("id")?;
    let result = match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": request["params"]["protocolVersion"].as_str().unwrap_or("2025-06-18"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "afkswitch", "version": env!("CARGO_PKG_VERSION")},
        }),
        "tools/list" => json!({"tools": []}),
        "ping" => json!({}),
        // Codex first tries a newer handshake, and drops a server that answers it with anything but this error.
        _ => {
            let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
            return Some(json!({"jsonrpc": "2.0", "id": id, "error": error}));
        }
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}
