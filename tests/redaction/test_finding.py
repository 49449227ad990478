"""The rules, on screens written as text. Two spaces part one line from the next; «» marks what to cover."""

import re
import subprocess
import sys
from textwrap import dedent

import pytest

from handraise.redaction.finding import find_boxes
from handraise.redaction.lines import TextLine

SCREENS = {
    "a number wrapped over three lines": """
        «6222 0212»    ¥1,200.00
        «3456 7890»
        «128»
    """,
    "a key wrapped in a sentence": """
        Please use «sk-»
        «a1B2c3D4e5F6g7H8i9J0k1L2m»
        «3n4O» from now on
    """,
    "an email wrapped in its last word": """
        «mei.li@example.co»
        «m»
    """,
    "a name wrapped in a terminal": """
        connecting as mei with pass
        word=«hunter22» port=5432
    """,
    "neighbours in a list are not one value": """
        «sk-a1B2c3D4e5F6g7H8i9J0k1L2»
        1200.00
        «mei@example.com»
        «(415) 555-2671»
        15000
        «ghp_a1B2c3D4e5F6g7H8i9J0k1L2»
        SO-2025-137837
    """,
    "a column's header outweighs a checksum": """
        Order               Method    Reference           Card

        4242424242424242    Card      4242424242424241    «4242424242424241»

        4000056655665556    Cash      4000056655665550    «4000056655665550»
    """,
    "labels beside their values": """
        Password:    «hunter»

        Total        13800138000

        护照号码         «E12345678»
    """,
    "labels above their values": """
        登录密码

        «p@ss;w0rd&!»

        Amount

        15000
    """,
    "a label with a value beside it is no column header": """
        "password":  «"hunter22",»
        "total": "1,200.00",
        15000
    """,
    "a value on the line after its label": """
        Hello, my new password:
        «hunter22» if you need it
    """,
    "a menu entry is no label": """
        Password
        Billing
        Sign out
    """,
    "a secret is covered past a shell operator": """
        export TOKEN=«abc;def&ghi» # staging
    """,
    "misread characters": """
        call «138O0138000» or «mei @example.com»

        «x0xb-1234-abcdefghijklmnop»

        «42 4 2 424 24 2 424 242»

        tel=«(216) _247-9363» or «+44 20_7785 8761» for «6101031993il258295»

        «mei_2024_1234@example.com» sent «sk-a1B2c3D4e5F6g7_890i9J0k1L2»
    """,
    "a key of no known make, but no name, path or hash": """
        «Txec0SYzadvGCATLyJlqI9bDsirAf2aI»

        AbstractSingletonProxyFactoryBean2

        /home/mei/Documents/Q3-Report-2025

        3f786850e387550fdab836ed7e6dc881de23001b
    """,
    "people in a table, but no product, shop or file": """
        Order       Customer           Product             Shop              Owner

        SO-1001     «Mei Li»             Walnut Desk         Blue Heron        «Omar Haddad»

        SO-1002     Acme Inc           Linen Lamp          Hayes-Drake       «Nkechi»

        SO-1003     «Ana de la Cruz»     Steel Mug           Kim and Sons      «Mary Book»
    """,
    "the same in Chinese": """
        收件人       商品       店铺       金额

        «张伟»        白玉杯      李记       ¥120.00

        «欧阳娜娜»      高山茶      王府       ¥80.00

        «郗宁»        金丝枕      周记       ¥15.00
    """,
    "a column headed Name, of people": """
        Name            Role      Birthday       Joined

        «Mei Li»          Admin     «1990-04-27»     2024-01-05

        «Omar Haddad»     Viewer    «May 3, 1985»    2025-03-09
    """,
    "a column headed Name, of products": """
        Name            Price

        Walnut Desk     $120.00

        Linen Lamp      $80.00
    """,
    "a menu is no column of names": """
        Customers

        Layout Options

        Reports
    """,
    "labels on the line, and the same name elsewhere": """
        Refund for «Mei Li»

        Customer: «Mei Li» Phone: «(415) 555-2671»

        Product name: Walnut Desk

        联系人：«王芳» 出生日期：«1990年4月27日» 下单日期：2026年1月5日

        IP address: 10.0.0.1 via eth0
    """,
    "names that a sentence gives away": """
        Dear «Omar», this is from «Lena Vogel» <«lena@example.com»>

        «张三» «13800138000» 已通知«李»先生
    """,
    "a postal block": """
        «John Doe»
        «795 Folsom Ave, Suite 600»
        «San Francisco, CA 94107»
        Total: $12.00
    """,
    "addresses in running text, which may wrap": """
        Send 2 Hard Drive kits to «12 Elm»
        «Street, Springfield» and refund $40.00

        请寄到«北京市朝阳区建国路88号3单元502室»，运费12元
    """,
    "any address under its label": """
        Shipping address     «Hauptstraße 5, 10115 Berlin»

        Wallet address       0x52908400098527886

        Amount               1,200.00
    """,
    "a label that wraps, and a birth date in three boxes": """
        Date of    «April 25, 1990»
        birth



        Birthday    «March»    «4»    «1988»
    """,
    "a value and its label that both wrap": """
        身份证    «4601071949052»
        号      «75353»



        Birthday    «August 09,»
                    «2000»
    """,
    "values cut by an ellipsis": """
        From: «mei.li@exam…»

        Email      «omar.had...»

        Phone      «138 0013…»

        Order      SO-2026-53...

        key «sk-a1B2c3…»
    """,
    "whatever stands in a column of numbers, after an icon too": """
        Status     Mobile No          Amount

        Open       «C 919876543210»     $1,200.00

        Won        «@447700 9001»       $80.00

        Lost       «9I98765432l0»       $15.00

        Open       2026-01-05         $15.00
    """,
    "a payment by card heads no column": """
        SO-1001    Card    20260105

        SO-1002    4417    20260106

        SO-1003    4418    20260107
    """,
    "columns so close that they are read as one line": """
        Invoice Customer    Status

        SO-1001 «Nkechi»      Won

        SO-1002 «Blue Sky Oh» Nurture

        SO-1003 «Mei Li»      Won
    """,
    "a contact list, with a name that no list has": """
        «Sarah Connor»
        Sales Lead

        «Priya Raghavan»
        Florist

        «Zhang Xiaoming»
        Night Porter

        «Tuesday Okonkwo»
        Pilot
    """,
    "a mailbox": """
        «Omar Haddad»     Grace Period Ends Soon

        «王秀英»             高温补贴通知

        «Smith, John»     Call «Dr. Emily Stone» tomorrow

        «欧阳娜娜»            请联系«刘建华»处理退款

        Acme Inc        New York office move
    """,
    "a job title after a name, or under it": """
        «Rick Andrews» Magazine journalist

        «郭明»机械工程师


        «lan Cook»
        Manager

        «Erin Hayes»
        Pastry Chef

        «Paul Smith»
        Night Porter
    """,
    "the next header is no name": """
        Order      Customer name    Stage

        SO-1001    «Brian Brown»      Nurture

        SO-1002    «Kelly Hanson»     Nurture
    """,
    "a brand is nobody": """
        Brand           Price

        Calvin Klein    $80.00

        Ralph Lauren    $15.00
    """,
    "a name that is covered once is covered in each spelling": """
        Customer: «Nkechi Okafor»


        ask «Nkechi» about it, or «OKAFOR, NKECHI»


        sold by Okafor Ltd
    """,
    "buttons are not people": """
        Save Draft    Sync Repo    Mark Unread    Bulk Unsubscribe    Restart Cluster


        Revoke Tokens    Publish Page    Unlink Branch    付定金    周视图
    """,
    "a name that is a verb too stays on its buttons": """
        «Mark Okafor»       Mark Paid      Mark as read


        ask «Mark» about it
    """,
    "a button in a list of people keeps its verb": """
        «Maria Gonzalez»

        «Tom Okafor»

        «Anna Schmidt»

        Call «Maria Gonzalez»
    """,
    "a key's prefix and a wrapped last digit": """
        use «sk live Txec0SYzadvGCATLyJlqI9bDsirAf2aI»


        Tel «+44 20 7946 09581»
        «2»
    """,
}


def read(screen):
    for row, text in enumerate(screen.splitlines()):
        for piece in re.finditer(r"\S+(?: \S+)*", text):
            box = (piece.start() * 10 - 3, row * 22, len(piece[0]) * 10 + 6, 20)
            yield TextLine(piece[0], box, 1.0, tuple(column * 10 + 5 for column in range(*piece.span())))


def covered(screen, patterns=(), keep=()):
    boxes = find_boxes(list(read(screen)), patterns, keep)
    return "\n".join(
        "".join(
            "█"
            if any(y == row * 22 and x <= column * 10 + 2 <= x + w - 6 for x, y, w, _ in boxes)
            else character
            for column, character in enumerate(text)
        )
        for row, text in enumerate(screen.splitlines())
    )


@pytest.mark.parametrize("name", SCREENS)
def test_what_is_covered(name):
    marked = dedent(SCREENS[name]).strip()
    assert covered(re.sub("[«»]", "", marked)) == re.sub("«([^»]*)»", lambda m: "█" * len(m[1]), marked)


def test_a_scrap_that_was_read_twice_does_not_part_a_label_from_its_value():
    label, value = read('"password":  "hunter22",')
    scrap = TextLine('"na', (1, 0, 36, 20), 0.7)
    assert find_boxes([label, scrap, value]) == [value.box]


def test_a_number_that_ran_into_its_amount_is_covered_under_a_centred_header():
    lines = [TextLine("Mobile No", (168, 223, 83, 20)), TextLine("Total", (304, 223, 44, 20))]
    for top in (255, 288):
        lines += [TextLine("919876543210", (136, top, 138, 20)), TextLine("$1,200.00", (285, top, 96, 20))]
    lines.append(TextLine("4915112345678$1,240.00", (134, 316, 247, 31)))
    [(left, _, width, _)] = [box for box in find_boxes(lines) if box[1] == 316]
    assert left == 134 and 275 < left + width < 295


def test_a_users_own_pattern_is_followed_over_a_line_break():
    assert covered("badge EMP-20\n417 today", [re.compile(r"EMP-\d{5}")]) == "badge ██████\n███ today"


ONE_OF_EACH = {
    "names": "Customer: Mei Li",
    "birth_dates": "Birthday: 1990-04-27",
    "addresses": "12 Elm Street",
    "ids": "SSN 536-22-8726",
    "phones": "Phone: 13800138000",
    "cards": "4242 4242 4242 4242",
    "emails": "mei@example.com",
    "secrets": "token=a1B2c3D4e5",
    "fragments": "omar@exam…",
}


@pytest.mark.parametrize("kept", ONE_OF_EACH)
def test_each_kind_can_be_kept_in_sight(kept):
    in_sight = {kind for kind, text in ONE_OF_EACH.items() if covered(text, keep=[kept]) == text}
    assert in_sight == ({kept, "fragments"} if kept == "emails" else {kept})


def test_the_rules_need_no_ocr_library():
    code = "import sys, handraise.redaction.finding; print(*{'cv2', 'numpy', 'zxingcpp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
