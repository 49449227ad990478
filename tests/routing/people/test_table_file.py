import io

import openpyxl
import pytest

from handraise.routing.people.merge import MergedPeople, read_people
from handraise.routing.people.person import Person
from handraise.routing.people.table_file import BrokenTableFile, read_sheet

CLEAN = "id,cost_center,owner\n0042,Süd,lena\n7,,omar\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        "sep=\t\n" + CLEAN.replace(",", "\t"),
        CLEAN.replace("id,cost_center,owner", ' ID , "Cost Center",OWNER,,'),
        "Shops, by id; March,,\n\n" + CLEAN.replace("\n7", "\n,,\n\n7") + ",,\n",
        CLEAN.replace("0042", '="0042"'),
        CLEAN.replace("0042", "'0042"),
        CLEAN.replace("0042", '=" 0042"'),
        CLEAN.replace("0042", "\u200b \0 0042"),
        "```csv\n" + CLEAN.replace("lena", "lena\xa0") + "```\n",
        CLEAN.replace("\n7", "\nid,cost_center,owner\n7"),
    ],
)
def test_a_table_as_people_save_it(text):
    sheet = read_sheet(text.encode(), ["Id"])
    assert sheet.row("0042") == {"id": "0042", "cost_center": "Süd", "owner": "lena"}
    assert sheet.row("7") == {"id": "7", "cost_center": None, "owner": "omar"} and len(sheet.rows) == 2
    assert (sheet.apart_from_zeros("42"), sheet.apart_from_zeros("007")) == ("0042", "7")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nid,name\nmei,A\n\nMEI,B\n", "rows 4 and 6 have the same id"),
        ("id,name\n,Mei\n", "row 2 has no id"),
        ("id,name\nmei,Li, Mei\n", "row 2 has more cells"),
        ('id,name\nmei,"Li\nomar,Omar\n', "row 2 cannot be read"),
        ("id,name\n1.23457E+11,Mei\n", "row 2.*format the column as text"),
        ("id,Name,name\nmei,A,B\n", "two columns"),
        ("ids,name\nmei,A\n", "did you mean 'ids'"),
        ("", "empty"),
        ("id,manager\na,\nb,c\nc,D\nd,b\n", r"rows 3, 4, 5: managers go in a circle \(b > c > d > b\)"),
        ("id,manager\n007,\n008,7\n", "row 3 names '7', and row 2 is '007'"),
        ("id,email\na,a@x.org\nb,A@x.org\n", "rows 2 and 3 have the same email"),
        ("id,mobile\na,+86 138 0013 8000\nb,13800138000\n", "rows 2 and 3 have the same mobile"),
        ("id,name\nLi Mei,A\n", "row 2.*no id"),
        ("id,name\nmei,李梅\n".encode("gbk"), "gbk for"),
        ("id,name\nmei,Müller\n".encode("cp1252"), "cp1252 for"),
        ("id\tname\nmei\tMei\n".encode("utf-16"), "utf-16 for"),
        ("id\tname\nmei\tMei\n".encode("utf-16-le"), "utf-16-le"),
        (b"PK\3\4 cut off", "no workbook"),
        pytest.param("id" + ",a" * 1000, "1,000 columns", id="columns"),
    ],
)
def test_what_is_ambiguous_names_the_row_and_the_cause(text, message):
    with pytest.raises(BrokenTableFile, match=message):
        read_people(text if isinstance(text, bytes) else text.encode(), "utf-8", [])


def staff(*texts, found=None, roles=None, **people):
    sheets = {f"{n}.csv": read_people(each.encode(), "utf-8", []) for n, each in enumerate(texts, 1)}
    return MergedPeople(
        {key: Person(**each) for key, each in people.items()}, roles or {}, sheets, [], found or {}, []
    )


def test_one_person_from_several_sources_is_one_and_the_config_wins():
    merged = staff(
        "id,email,name,manager,roles,Region\n1001,MEI@x.org,Li Mei,Boss,Finance; risk,north\n"
        "1002,,Boss,1002,,\n",
        "id,mobile,slack,roles\nm,138001,U1,finance\n",
        "id,mobile,email\nmm,138001,mei@x.org\n",
        "id,feishu\nou_1,ou_1\n",
        found={("mei", "feishu"): "ou_1"},
        roles={"Finance": ["1001"]},
        mei={"email": "mei@x.org", "name": "李梅"},
    )
    assert list(merged.people) == ["mei", "1002"] and merged.problems == []
    assert set(merged.role("Finance")) == {"mei"} and merged.people["mei"].accounts == {
        "slack": "U1",
        "feishu": "ou_1",
    }
    assert {merged.named(each) for each in ("1001", "M", "u1", "ou_1")} == {"mei"}
    row = merged.row("mei")
    assert (row["name"], row["manager"], row["region"]) == ("李梅", "1002", "north")
    assert merged.row("1002")["manager"] is None


def test_a_row_cannot_take_a_roles_name_or_leave_one_person_two_seats():
    merged = staff(
        "id,email,slack\nfinance,,\nx,a@x.org,U1\n",
        roles={"finance": ["a"]},
        a={"email": "a@x.org"},
        b={"slack": "U1"},
    )
    assert list(merged.people) == ["a", "b"] and merged.left == {"b"} and len(merged.problems) == 2


def test_one_id_for_two_people_names_both_rows_and_gives_neither_a_right():
    merged = staff(
        "id,name,email,roles\n7,Kim,kim@x.org,\n1001,Mei,mei@x.org,finance\n",
        "id,name,email,roles\n1001,Omar,omar@y.org,admin\n7,金,KIM@x.org,risk\n",
    )
    assert merged.problems == [
        "1.csv row 3 and 2.csv row 2 give the id '1001' to different people; change one"
    ]
    assert (merged.left, merged.role("admin"), merged.role("risk")) == ({"1001"}, None, ["7"])


def test_an_apostrophe_and_a_pasted_mobile_load():
    merged = staff("email,mobile\nsean.o'brien@x.org,\u202d+86 138‑0013‑8000\u202c\n")
    assert merged.people["sean.o'brien@x.org"].mobile == "+86 138‑0013‑8000"


def test_a_workbook_loads_with_its_own_headings():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [
        ["员工名单"],
        [],
        ["工号", "邮箱", "上级", "Mobile"],
        [1001, "a@x.org", None, 13800138000],
        ["007", "b@x.org", 1001],
    ]:
        book.active.append(row)
    book.save(file)
    sheet = read_people(file.getvalue(), "utf-8", [], {"id": "工号", "email": "邮箱", "manager": "上级"})
    assert sheet.row("007") == {"id": "007", "email": "b@x.org", "manager": "1001", "mobile": None}
    assert (sheet.row("1001")["mobile"], sheet.numbers) == ("13800138000", [4, 5])
    with pytest.raises(BrokenTableFile, match="gives manager the heading '主管'"):
        read_people(file.getvalue(), "utf-8", [], {"id": "工号", "manager": "主管"})
