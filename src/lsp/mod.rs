//! `camelot lsp`. Questions about names are answered at once, and the checker runs beside that.

mod checker;
mod document;
mod requests;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use camelot_run::{Error, Result};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    Notification as _,
};
use lsp_types::request::{
    Completion, DocumentSymbolRequest, GotoDefinition, HoverRequest, InlayHintRequest, References,
    Rename, Request as _,
};
use lsp_types::{
    CompletionOptions, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, OneOf, ServerCapabilities, TextDocumentIdentifier,
    TextDocumentSyncKind, TextDocumentSyncOptions,
};
use serde::de::DeserializeOwned;

use self::checker::Job;
use self::document::Document;

/// Serve an editor through the Language Server Protocol, on standard input and output
#[derive(clap::Args)]
#[command(after_help = "Example:\n  camelot lsp --define N=8")]
pub struct Arguments {
    /// Define a macro, in place of any #define of it in a model
    #[arg(long, value_name = "NAME=VALUE", value_parser = camelot_run::macro_definition)]
    define: Vec<(String, String)>,
    /// Some editors always give it.
    #[arg(long, hide = true)]
    stdio: bool,
}

struct Server {
    /// The open ones, by their URI.
    documents: HashMap<String, Arc<Document>>,
    macros: Arc<[(String, String)]>,
    checker: Sender<Job>,
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::System(format!("the connection to the editor has broken: {cause}"))
}

pub fn lsp(arguments: Arguments) -> Result {
    let (connection, threads) = Connection::stdio();
    connection.initialize(serde_json::to_value(capabilities())?).map_err(broken)?;
    let ((checker, jobs), sender) = (channel(), connection.sender.clone());
    let checking = camelot_runtime::spawn(move || {
        checker::serve(&jobs, |message| drop(sender.send(message)))
    })?;
    let mut server = Server { documents: HashMap::new(), macros: arguments.define.into(), checker };
    for message in &connection.receiver {
        match message {
            Message::Request(request)
                if connection.handle_shutdown(&request).map_err(broken)? =>
            {
                break;
            }
            Message::Request(request) => {
                if let Some(response) = server.answer(request) {
                    connection.sender.send(response.into()).map_err(broken)?;
                }
            }
            Message::Notification(notification) => drop(server.note(notification)),
            Message::Response(_) => {}
        }
    }
    drop((server, connection));
    let _ = checking.join();
    threads.join().map_err(broken)
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..Default::default()
    };
    let trigger_characters = Some(vec!["_".into(), ".".into()]);
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        completion_provider: Some(CompletionOptions { trigger_characters, ..Default::default() }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Left(true)),
        inlay_hint_provider: Some(OneOf::Left(true)),
        ..Default::default()
    }
}

impl Server {
    /// There is no response if the checker is to give it.
    fn answer(&self, Request { id, method, params }: Request) -> Option<Response> {
        fn with<P: DeserializeOwned, R: serde::Serialize>(
            params: serde_json::Value,
            work: impl FnOnce(P) -> Result<R, String>,
        ) -> Result<serde_json::Value, String> {
            let result = work(serde_json::from_value(params).map_err(|it| it.to_string())?)?;
            serde_json::to_value(result).map_err(|it| it.to_string())
        }
        let named =
            serde_json::from_value::<TextDocumentIdentifier>(params["textDocument"].clone());
        let document = named.ok().and_then(|it| self.documents.get(it.uri.as_str()));
        let outcome = match (&*method, document) {
            (_, None) if method.starts_with("textDocument/") => {
                Err("the document is not open".into())
            }
            (InlayHintRequest::METHOD, Some(it)) => {
                let _ = self.checker.send(Job::Hints(it.clone(), id));
                return None;
            }
            (Completion::METHOD, Some(it)) => with(params, |params| Ok(it.completion(params))),
            (HoverRequest::METHOD, Some(it)) => with(params, |params| Ok(it.hover(params))),
            (GotoDefinition::METHOD, Some(it)) => with(params, |params| Ok(it.definition(params))),
            (References::METHOD, Some(it)) => with(params, |params| Ok(it.references(params))),
            (DocumentSymbolRequest::METHOD, Some(it)) => {
                with(params, |_: serde_json::Value| Ok(it.outline()))
            }
            (Rename::METHOD, Some(it)) => with(params, |params| it.rename(params)),
            _ => return Some(Response::new_err(id, ErrorCode::MethodNotFound as i32, method)),
        };
        Some(match outcome {
            Ok(result) => Response::new_ok(id, result),
            Err(cause) => Response::new_err(id, ErrorCode::RequestFailed as i32, cause),
        })
    }

    /// The protocol has no answer to a notification that cannot be read.
    fn note(&mut self, Notification { method, params }: Notification) -> serde_json::Result<()> {
        match &*method {
            DidOpenTextDocument::METHOD => {
                let opened =
                    serde_json::from_value::<DidOpenTextDocumentParams>(params)?.text_document;
                self.update(Document::new(opened.uri, opened.version, &opened.text, &self.macros));
            }
            DidChangeTextDocument::METHOD => {
                let DidChangeTextDocumentParams { text_document, content_changes } =
                    serde_json::from_value(params)?;
                if let Some(last) = content_changes.last() {
                    self.update(Document::new(
                        text_document.uri,
                        text_document.version,
                        &last.text,
                        &self.macros,
                    ));
                }
            }
            // Any of them may include the file that was saved.
            DidSaveTextDocument::METHOD => {
                let renewed: Vec<_> = self
                    .documents
                    .values()
                    .map(|it| Document::new(it.uri.clone(), it.version, &it.text, &self.macros))
                    .collect();
                renewed.into_iter().for_each(|document| self.update(document));
            }
            DidCloseTextDocument::METHOD => {
                let uri =
                    serde_json::from_value::<DidCloseTextDocumentParams>(params)?.text_document.uri;
                self.documents.remove(uri.as_str());
                let _ = self.checker.send(Job::Forget(uri));
            }
            _ => {}
        }
        Ok(())
    }

    fn update(&mut self, document: Document) {
        let document = Arc::new(document);
        self.documents.insert(document.uri.to_string(), document.clone());
        let _ = self.checker.send(Job::Check(document));
    }
}
