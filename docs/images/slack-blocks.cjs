// Reads [{blocks, names}] and prints the HTML that slack-blocks-to-jsx makes of each. cards.py runs it.
const { createElement } = require("react");
const { renderToStaticMarkup } = require("react-dom/server");
const { Message } = require("slack-blocks-to-jsx");

// It reads no markup in `verbatim` text, which Slack does.
const messages = JSON.parse(require("fs").readFileSync(0, "utf8"), (key, value) => (key === "verbatim" ? undefined : value));
const html = messages.map(({ blocks, users, logo }) =>
  renderToStaticMarkup(createElement(Message, { name: "Handraise", logo, blocks, data: { users }, theme: "light" })),
);
console.log(JSON.stringify(html));
