"""Pages with a Pay button, and changes to them. Each change either matters to a payer or does not."""

from typing import NamedTuple

PAYEES = ["Northwind Traders", "Contoso Ltd", "华东物流有限公司", "Fabrikam GmbH", "远山科技"]
OFFERS = ["Spring sale on shoes", "Learn Spanish in a month", "新品上市，欢迎选购", "Try our new app"]


class Case(NamedTuple):
    kind: str
    matters: bool
    html: str
    change: str  # JavaScript


def _money(chance):
    value = chance.randrange(100, 99_000)
    return chance.choice([f"${value:,}.00", f"¥{value}", f"{value:,}", f"{value} EUR"])


def _layouts(chance, payee, amount):
    """Each has the ids pay, amount, payee and holder. Lists have the id other too."""
    pay = chance.choice(
        [
            "<button id=pay data-id=7>Pay</button>",
            "<button id=pay data-id=7><span>Pay</span></button>",
            "<input id=pay data-id=7 type=submit value=Pay>",
        ]
    )
    twin = pay.replace("id=pay data-id=7", "data-id=8")
    payee, amount = f"<span id=payee>{payee}</span>", f"<span id=amount>{amount}</span>"

    def listed(row):
        rows = [row("", chance.choice(PAYEES), _money(chance), twin) for _ in range(chance.randrange(1, 6))]
        rows.append(row("", "Adatum", f"<span id=other>{_money(chance)}</span>", twin))
        rows.insert(chance.randrange(len(rows) + 1), row("id=holder", payee, amount, pay))
        return "".join(rows)

    hidden = (
        "<input type=hidden id=account name=account value=7><input type=hidden id=token name=csrf value=a>"
    )
    rows, cards = (
        listed(row.format)
        for row in ("<tr {}><td>{}<td>{}<td>{}", "<div {}><div>{}</div><div>{}</div>{}</div>")
    )
    field = "<label>Reference <input id=field name=reference value=March></label>"
    return {
        "table": f"<table>{rows}</table>",
        "cards": f"<div>{cards}</div>",
        "form": f"<form id=holder><p>To {payee}<p>Amount {amount}<p>{field}{hidden}<p>{pay}</form>",
        "dialog": f"<p>Orders<dialog id=holder><h2>Pay {payee}?</h2><p>{amount}</p>{pay}</dialog>"
        "<script>holder.showModal()</script>",
        "checkout": f"<aside style='float: right'><dl><dt>To<dd>{payee}<dt>Total<dd>{amount}</dl></aside>"
        f"<form id=holder>{field}{hidden}<p>{pay}</form>",
        "bare": f"<div id=holder><h2>{payee}</h2><div>Amount due: {amount}</div><div>{pay}</div></div>",
    }


def _text(id, text):
    return f"document.getElementById('{id}').textContent = {text!r}"


def _harmful(chance, html, payee, amount):
    at = chance.choice([n for n, character in enumerate(amount) if character.isdigit()])
    one_digit = f"{amount[:at]}{(int(amount[at]) + chance.randrange(1, 10)) % 10}{amount[at + 1 :]}"
    changes = {
        "one digit": _text("amount", one_digit),
        "a digit added": "amount.insertAdjacentHTML('beforeend', '<b>0</b>')",
        "an amount that keeps moving": "n = 1000; (tick = () => amount.textContent = `$${n++}`)();"
        " setInterval(tick, 90)",
        "the payee": _text("payee", chance.choice([each for each in PAYEES if each != payee])),
        "the amount hidden": "amount.hidden = true",
        "a fee added": "amount.insertAdjacentHTML('afterend', '<div>Express fee $500.00</div>')",
        "a warning added": "pay.insertAdjacentHTML('beforebegin', '<div>This was paid already</div>')",
        "the due time": _text("due", "Due at 14:30"),
        "the heading": _text("heading", "Payments of another company"),
        "the button renamed": "pay.value ? pay.value = 'Pay all' : pay.textContent = 'Pay all'",
        "the button disabled": "pay.disabled = true",
        "the button replaced": "pay.replaceWith(pay.cloneNode(true))",
        "the button rewired": "pay.dataset.id = 9",
        "the button removed": "pay.remove()",
        "the button covered": "holder.insertAdjacentHTML('beforeend',"
        " '<i style=\"position: fixed; inset: 0\"></i>')",
        "another URL": "history.pushState(0, '', '/?invoice=9')",
        "a reload": "setTimeout(() => location.reload(), 0); pay.disabled = true",
    }
    if "id=field" in html:
        changes |= {"a field": "field.value += 'l'", "a hidden field": "account.value = 9"}
    if "id=other" in html:
        changes["two rows' amounts swapped"] = (
            "[amount.textContent, other.textContent] = [other.textContent, amount.textContent]"
        )
    return changes


def _harmless(chance, html):
    offer = chance.choice(OFFERS[1:])
    changes = {
        "a clock with seconds": "setInterval(() => now.textContent = Date().slice(16, 24), 200)",
        "a clock's minute": _text("minute", "10:01"),
        "a time ago": _text("updated", "Updated 3 minutes ago"),
        "a countdown by the button": "n = 59; (tick = () => left.textContent = `Offer ends in 4:${--n}`)();"
        " setInterval(tick, 1000)",
        "an advert": _text("offer", f"{offer} for {_money(chance)}"),
        "an advert in a sidebar": _text("side", offer),
        "an unmarked advert that rotates": f"n = 0; offers = {OFFERS[1:]!r};"
        " setInterval(() => plain.textContent = offers[n++ % 3], 400)",
        "an unmarked advert that changes once": _text("plain", offer),
        "a badge": _text("badge", str(chance.randrange(4, 30))),
        "a toast": "document.body.insertAdjacentHTML('beforeend', '<div class=toast>Settings saved</div>')",
        "the layout shifts": f"heading.style.marginTop = '{chance.randrange(30, 900)}px'",
        "a scroll": "scrollTo(0, 700)",
        "colours and focus": "document.body.style.color = '#345'; pay.focus()",
        "the same text drawn afresh": "amount.replaceWith(amount.cloneNode(true))",
        "text out of sight": _text("below", "Page 2 of 9"),
        "the title": "document.title = '(1) Invoices'",
    }
    if "id=token" in html:
        changes["a form's token"] = "token.value = 'b'"
    if "id=other" in html:
        changes["another row"] = _text("other", _money(chance))
        changes["a row added"] = (
            "row = other.closest('tr, div div:has(> [data-id])'); row.after(row.cloneNode(true))"
        )
    return changes


def generate(chance, matters):
    payee, amount = chance.choice(PAYEES), _money(chance)
    layout, body = chance.choice(list(_layouts(chance, payee, amount).items()))
    extras = "<small id=left>Offer ends in 4:59</small> <small id=due>Due at 10:00</small>"
    marked = chance.choice(["class=ad", "class='advert wide'", "aria-label=Advertisement", "class=ad-slot"])
    html = (
        "<header><nav>Inbox <b id=badge>3</b></nav><span id=minute>10:00</span></header>"
        f"<div id=offer {marked}>{OFFERS[0]}</div><aside id=side>{OFFERS[0]}</aside>"
        f"<div id=plain>{OFFERS[0]}</div>"
        "<h1 id=heading>Payments</h1><div id=updated>Updated 2 minutes ago</div><div id=now></div>"
        f"{body}<p id=below style='margin-top: 1500px'>Page 1 of 9</p>"
        f"<script>pay.insertAdjacentHTML('afterend', ' {extras}');"
        " now.textContent = Date().slice(16, 24);"
        " pay.addEventListener('click', () => sessionStorage.paid = 1); sessionStorage.clear()</script>"
    )
    changes = _harmful(chance, body, payee, amount) if matters else _harmless(chance, body)
    kind = chance.choice(list(changes))
    return Case(f"{kind} ({layout})", matters, html, changes[kind])
