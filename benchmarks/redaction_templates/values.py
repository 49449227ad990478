"""What goes on the pages: made-up personal values, and decoys that must stay readable."""

import base64
import io
import string
from datetime import date

import segno
from faker import Faker

# Field: its group in the report, and the labels that it may stand under in English and in Chinese.
FIELDS = {
    "customer": (
        "names",
        "Customer|Client|Recipient|Buyer|Customer name",
        "收件人|联系人|客户|收货人|客户姓名",
    ),
    "person": ("names", "Name|Full name|Employee|Member", "姓名|员工姓名|真实姓名|用户"),
    "owner": ("names", "Owner|Created by|Assignee|Author", "负责人|创建人|经办人"),
    "stranger": ("unlabelled names", "", ""),
    "mobile": ("numbers", "Mobile No|Mobile|Phone", "手机|手机号码"),
    "status": ("decoys", "Status|Stage", "状态"),
    "birth": ("birth dates", "Date of birth|Birthday|DOB", "出生日期|生日"),
    "address": ("addresses", "Address|Shipping address|Billing address", "收货地址|地址|家庭住址|详细地址"),
    "phone": ("numbers", "Phone|Mobile|Phone number", "手机号|联系电话|电话"),
    "id": ("numbers", "SSN|National ID", "身份证号|证件号码"),
    "card": ("numbers", "Card number|Credit card", "银行卡号|卡号"),
    "email": ("numbers", "Email|E-mail", "邮箱|电子邮箱"),
    "key": ("numbers", "API key|Token|Credential", "密钥|访问令牌"),
    "product": ("decoys", "Product|Item|Product name", "商品|商品名称"),
    "goods": ("decoys", "Name", "名称"),
    "shop": ("decoys", "Shop|Store|Vendor", "店铺|门店|供应商"),
    "firm": ("decoys", "Customer|Client", "客户|客户名称"),
    "file": ("decoys", "Name|File name", "名称|文件名"),
    "order": ("decoys", "Order no.|Order ID|Invoice", "订单号|订单编号"),
    "date": ("decoys", "Created|Date|Modified", "下单时间|日期|更新时间"),
    "job": ("decoys", "Role|Position", "职位|岗位"),
    "size": ("decoys", "Size", "大小"),
    "amount": ("amounts", "Amount|Total|Price", "金额|实付|价格"),
}
TABLES = [
    "order customer phone address amount",
    "person email birth id job",
    "goods shop date amount",
    "order product customer card amount",
    "file owner size date",
    "firm owner email key date",
    "order customer status mobile amount",
    "person firm mobile email date",
    "customer order amount owner phone",
]
DETAILS = "order customer phone product address birth shop email amount id date card key"
_GOODS = {
    "en": (
        "Ergonomic Rustic Sleek Nordic Vintage Compact",
        "Steel Cotton Walnut Ceramic Linen",
        "Chair Lamp Mug Desk Rug",
    ),
    "zh": ("高山 金丝 白玉 轻便 复古 江南", "纯棉 陶瓷 实木 真丝 玻璃", "茶杯 台灯 围巾 书架 枕头"),
}
_SUBJECTS = (
    (
        "Quarterly Budget Review|Your invoice is ready|Grace Period Ends Soon|Weekly Sales Digest"
        "|Black Friday Deals|Server maintenance on Sunday"
        "|Google Cloud billing|Lunch next week?|New York office move|Release Notes",
        "Meeting with {} tomorrow|{} shared a document|Re: Offer for {}",
    ),
    (
        "周报|季度预算评审|发票已开具|高温补贴通知|服务器周日维护|方案终稿|黄金周值班安排|马上到期的合同|江南区销售简报|温馨提示",
        "明天和{}开会|{}分享了一个文档|关于{}的录用通知",
    ),
)


class Values:
    """Remembers each value that it hands out, with its group."""

    def __init__(self, language: str, seed: str) -> None:
        self.chinese = language == "zh"
        self.fake = Faker("zh_CN" if self.chinese else "en_US")
        self.fake.seed_instance(seed)
        # Names that no US list of names was made from.
        self._abroad = [Faker(each) for each in ("en_IN", "de_DE", "es_MX", "en_NG")]
        for each in self._abroad:
            each.seed_instance(seed)
        self.pick = self.fake.random.choice
        self.groups: dict[str, str] = {}
        self._goods = _GOODS[language]
        self._date = self.pick(
            ["%Y-%m-%d", "%Y年%m月%d日"] if self.chinese else ["%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]
        )

    def label(self, field: str) -> str:
        return self.pick(FIELDS[field][1 + self.chinese].split("|"))

    def value(self, field: str, group: str | None = None) -> str:
        text = self._make(field)
        self.groups[text] = group or FIELDS[field][0]
        return text

    def table(self, number: int, rows: int = 8) -> dict:
        fields = TABLES[number % len(TABLES)].split()
        cells = [[self.value(field) for field in fields] for _ in range(rows)]
        return {"fields": fields, "headers": [self.label(field) for field in fields], "rows": cells}

    def details(self) -> list[list[str]]:
        fields = self.fake.random.sample(DETAILS.split(), 12)
        return [[self.label(field), self.value(field)] for field in fields]

    def inline(self, field: str) -> str:
        return self.label(field) + ("：" if self.chinese else ": ") + self.value(field)

    def sentence(self) -> str:
        forms = (
            ["买家要求改寄到{}，差价{}已补。", "包裹昨天送到了{}但是无人签收，退款{}。"]
            if self.chinese
            else [
                "Please send the replacement to {} and refund {}.",
                "We moved to {} last week, so {} is still due.",
            ]
        )
        return self.pick(forms).format(self.value("address", "addresses in text"), self.value("amount"))

    def subject(self) -> str:
        """One in four names a person."""
        plain, naming = (each.split("|") for each in _SUBJECTS[self.chinese])
        if self.fake.boolean(25):
            return self.pick(naming).format(self.value("stranger", "names in text"))
        self.groups[text := self.pick(plain)] = "decoys"
        return text

    def qr_code(self) -> str:
        file = io.BytesIO()
        segno.make_qr(self.fake.uri()).save(file, kind="png", scale=8, border=2)
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()

    def _make(self, field: str) -> str:
        fake, pick = self.fake, self.pick
        match field:
            case "customer" | "person" | "owner":
                return fake.name()
            case "stranger" if not self.chinese and fake.boolean(30):
                return pick(self._abroad).name()
            case "stranger":
                return fake.name()
            case "mobile":
                return fake.numerify(
                    pick(["91%#########", "44%#########", "+91 %#### #####", "0%## ### ####"])
                )
            case "status":
                return pick(
                    ["已付款", "待发货", "跟进中"]
                    if self.chinese
                    else ["Open", "Qualified", "Nurture", "Won"]
                )
            case "birth" | "date":
                years = (1950, 2004) if field == "birth" else (2023, 2026)
                day = date(fake.random_int(*years), fake.random_int(1, 12), fake.random_int(1, 28))
                return day.strftime(self._date)
            case "address" if self.chinese and fake.boolean():
                # Faker's own Chinese addresses have no house number, as real ones do.
                door = fake.numerify(pick(["%#号", "%##号%栋%0%室", "%号院%号楼%单元%0%"]))
                return f"{fake.province()}{fake.city_name()}市{fake.district()}区{fake.street_name()}{door}"
            case "address":
                return fake.address().replace("\n", ", ")
            case "phone":
                return fake.phone_number()
            case "id":
                return fake.ssn()
            case "card":
                return fake.credit_card_number(
                    pick(["visa", "unionpay"] if self.chinese else ["visa16", "mastercard", "amex"])
                )
            case "email":
                return fake.email()
            case "key":
                return pick(["sk-", "ghp_", "sk_live_"]) + fake.lexify(
                    "?" * 26, string.ascii_letters + string.digits
                )
            case "product" | "goods":
                return ("" if self.chinese else " ").join(pick(words.split()) for words in self._goods)
            case "shop" | "firm":
                return (
                    fake.company()
                    if self.chinese or field == "shop"
                    else f"{fake.last_name()} {fake.company_suffix()}"
                )
            case "file":
                return fake.file_name()
            case "order":
                return fake.numerify(pick(["SO-2026-#####", "2026############", "INV-######"]))
            case "job":
                return fake.job()[:24]
            case "size":
                return fake.numerify("%#.# MB")
        return f"{'¥' if self.chinese else '$'}{fake.random_int(100, 2_000_000) / 100:,.2f}"
