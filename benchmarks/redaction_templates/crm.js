// A CRM's and a mail client's screens, in the markup that each CSS framework's manual gives.
const icon = name => `<i class="fa-solid fa-${name}" style="margin-right: .4em; opacity: .7"></i>`;
const photo = (src, size, more = "") => `<img src="${src}" ${more} style="width: ${size}px; height: ${size}px; border-radius: 50%">`;
const ICONS = {mobile: "phone", phone: "mobile-screen", email: "envelope", card: "credit-card", id: "id-card", owner: "user"};

const KITS = {
  bulma: {
    table: "table is-narrow is-striped", list: "box",
    entry: (src, size, name, rest) => `<article class="media"><figure class="media-left">${photo(src, size)}</figure>
      <div class="media-content"><strong>${name}</strong><br><small>${rest}</small></div></article>`,
  },
  fomantic: {
    table: "ui very compact collapsing very basic small table", list: "ui relaxed divided list",
    entry: (src, size, name, rest) => `<div class="item">${photo(src, size, 'class="ui avatar image"')}
      <div class="content"><a class="header">${name}</a><div class="description">${rest}</div></div></div>`,
  },
  uikit: {
    table: "uk-table uk-table-small uk-table-divider", list: "uk-list uk-list-divider",
    entry: (src, size, name, rest) => `<div class="uk-flex uk-flex-middle">${photo(src, size)}<div class="uk-margin-small-left">
      <h5 class="uk-margin-remove">${name}</h5><p class="uk-comment-meta uk-margin-remove">${rest}</p></div></div>`,
  },
  layui: {
    table: "layui-table", list: "layui-menu layui-menu-lg",
    entry: (src, size, name, rest) => `<li><div class="layui-menu-body-title">${photo(src, size)} <span>${name}</span>
      <span class="layui-font-12 layui-font-gray">${rest}</span></div></li>`,
  },
  coreui: {
    table: "table table-sm table-hover", list: "list-group",
    entry: (src, size, name, rest) => `<div class="list-group-item d-flex align-items-center gap-2">${photo(src, size)}
      <div><div class="fw-semibold">${name}</div><div class="small text-body-secondary">${rest}</div></div></div>`,
  },
  spectre: {
    table: "table table-striped", list: "panel-body",
    entry: (src, size, name, rest) => `<div class="tile tile-centered my-2"><div class="tile-icon">${photo(src, size)}</div>
      <div class="tile-content"><div class="tile-title">${name}</div><small class="tile-subtitle text-gray">${rest}</small></div></div>`,
  },
  foundation: {
    table: "hover", list: "callout",
    entry: (src, size, name, rest) => `<div class="media-object"><div class="media-object-section">${photo(src, size)}</div>
      <div class="media-object-section"><a>${name}</a> <span class="label secondary">${rest}</span></div></div>`,
  },
  pure: {
    table: "pure-table pure-table-horizontal", list: "pure-menu",
    entry: (src, size, name, rest) => `<div class="pure-menu-link">${photo(src, size, 'align="middle"')} ${name} · <small>${rest}</small></div>`,
  },
};

function crm(kit, kind, data, variant) {
  const {table, list, entry} = KITS[kit], app = document.querySelector("#app");
  const row = (tag, cells) => `<tr>${cells.map(each => `<${tag}>${each}</${tag}>`).join("")}</tr>`;
  const withIcon = (text, n) => (ICONS[data.fields[n]] ? icon(ICONS[data.fields[n]]) : "") + text;
  app.innerHTML = {
    table: () => `<table class="${table}"><thead>${row("th", data.headers)}</thead>
      <tbody>${data.rows.map(cells => row("td", cells.map(withIcon))).join("")}</tbody></table>`,
    contacts: () => `<div class="${list}">${data.map(([src, name, job]) => entry(src, [28, 32, 40][variant], name, job)).join("")}</div>`,
    mailbox: () => `<table class="${table}"><tbody>${data.map(([name, subject, date]) =>
      row("td", [icon("star"), variant % 2 ? `<b>${name}</b>` : name, subject, date])).join("")}</tbody></table>`,
  }[kind]();
  all("table").forEach(each => (each.style.width = "auto"));
  all("td, th").forEach(each => {
    each.style.whiteSpace = "nowrap";
    if (kind === "table") each.style.setProperty("padding-inline", `${[3, 5, 8][variant]}px`, "important");
  });
}
