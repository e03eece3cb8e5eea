// Starts `camelot lsp` for CARPET files.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("carpet").get("program");
  const documentSelector = [{ language: "carpet" }];
  client = new LanguageClient("carpet", "CARPET", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
