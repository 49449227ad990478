"""What a person's name looks like, as against a product, a shop, a file or a word of the program's own.

Where a label announces a name, no list of names is asked: it would fail the people whose names are rare.
Capitalised words are a name unless one of them is a word that screens are full of.
"""

import re

from handraise.privacy.personal_data import topic_of

_WORDS = """
about access account accountant action active activity add address admin administrator advanced age agent
alert all amount analyst analytics and anonymous api app apply approve approved archive article assigned
assistant attachment available average back balance bank basic billing birth birthday blog board book browse
budget button buyer by calendar campaign cancel canceled cancelled card carrier cart catalog category center
change channel chart chat checkout choose city class clear client close closed code column comment complete
completed confirm consultant contact content copy cost count country coupon create created credit currency
current custom customer daily dashboard data date default delete deleted delivered delivery deposit desc
description designer detail developer device director disabled discount document done download draft due
edit editor element email enabled engineer enter error event example expired export failed false fee
feedback female field file filter finance first folder for form from full gallery gender general group guest
help history home id image import inactive inbox info intern inventory invite invoice issue item job key
label language last layout lead level license limit link list loading log login logout mail mailbox main
male manage manager marketing member menu message method mobile model modified monthly more my name new next
no none note number of officer offline on online open option order other our out overview owner package paid
password pay payment pending people phone photo plan policy portal preview previous print priority privacy
pro processing product profile progress project purchase qty quantity rate rating reason receipt recent
recipient record reference refund refunded region reject rejected remove reply report request required reset
result return revenue review role rule sale save score search security select send sender sent service
setting share shipped shipping show sign size sku source specialist staff standard start state status step
stock strategist subject submit subtotal summary support system table tag task tax team template term test
the this ticket time title to today tool top total tracking true type ui unassigned unit unknown unpaid
update updated upload user username value verified version view viewer vip website welcome widget with yes
yesterday you your zip
"""
_FIRM_WORDS = """
agency associates bakery bar books boutique brothers cafe café club co coffee company consulting corp deli
foods gmbh grill group holdings hotel inc industries international kitchen lab llc llp logistics ltd market
mart media outlet partners pharmacy plc restaurant shop software solutions sons store studio supplies supply
tech technologies trading
"""
_FIRM = frozenset(_FIRM_WORDS.split())
_NO_NAME = frozenset(_WORDS.split()) | _FIRM
_SURNAMES_TOO = ("banks", "fields", "clement", "clements", "sales")
_NO_NAME_ENDING = re.compile(r".{3,}(?:tion|ment|ility|ness|ics|ware)s?")
_TITLE = r"(?:Mr|Mrs|Ms|Miss|Mx|Dr|Prof)\.? "
_PART = r"[A-ZÀ-Þ][^\W\d_\u2e80-\uffff]*+(?:['’-][^\W\d_]++)*+\.?"
_PARTICLE = r"(?:(?:van|von|de|der|den|del|da|di|la|le|bin|al) ){0,2}"
LATIN = re.compile(rf"{_PART}(?:,? {_PARTICLE}{_PART}){{0,4}}(?![\w@/]|(?<=\.)\w|-\d)(?:\.+|…)?")

HAN = "[\u4e00-\u9fff]"
_HAN_NAME = re.compile(rf"(?:{HAN}{{2,6}}(?:[·•]{HAN}{{1,7}})+|{HAN}{{2,4}}|{HAN} {HAN})(?!{HAN})")
SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓韩冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢"
    "姚沈钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史陶贺毛郝顾龚邵万覃武钱戴严莫孔常汤"
    "赖萧傅阎包康施洪牛葛伍庞向樊兰殷颜倪温季俞章鲁齐易乔文安芦翟申聂庄岳詹关焦柳欧祝纪尚毕耿辛左涂谷祁时"
    "舒童管梅盛成苗符冉骆靳柴曲路甘裴宁游单霍阮鲍尤柯牟滕翁卫华蒲凌解屈喻项饶房卜蓝宫古穆姬司卓简连景窦席"
    "党费车晏诸上令慕皇邢代查巫桂应岑佟栾褚娄吉米苟冷沙張劉陳楊黃趙吳孫馬羅鄭謝許鄧韓馮葉蘇呂盧鍾譚陸賴蕭"
)
NO_HAN_NAME = re.compile(
    "金额|价格|实付|合计|供应|物流|快递|时间|日期|状态|方式|管理|商品|单价|单号|单位|余额|费用|申请|成功|"
    "支付|付款|文件|查看|查询|备注|包装|包邮|名称|姓名|电话|手机|地址|邮箱|编号|类型|操作|编辑|删除|详情|"
    "信息|列表|订单|客户|用户|会员|游客|匿名|未知|系统|任务|项目|设置|安全|高级|普通|常用|关闭|关于|全部|"
    "暂无|首页|生日|性别|年龄|数量|角色|部门|中心|公司|集团|科技|网络|传媒|超市|银行|工作|应用|简介|"
    "周期|成本|文档|向导|申报|路径|景点|金牌|黄金|白金|白银|"
    "视图|统计|计划|定金|尾款|高危|周榜|许可|名单|高亮|毛利|优先|曾用|请|已|待|[店厂馆铺部组坊局卡数]$"
)


def name_at(text: str, start: int = 0, *, sure: bool = False) -> int | None:
    """Where the name that starts here ends. `sure` says that one is expected, so one word may be it."""
    if match := _HAN_NAME.match(text, start):
        is_name = (sure or match[0][0] in SURNAMES or len(match[0]) > 4) and not NO_HAN_NAME.search(match[0])
        return match.end() if is_name else None
    if not (match := LATIN.match(text, start)):
        return None
    words = list(re.finditer(r"[^ ,]+", match[0]))
    # OCR may run the next label into the name, with or without a colon: "Mei Li Phone: …".
    if text.startswith(":", match.end()):
        words.pop()
    rest, common = text[match.end() :], [is_common(word[0]) for word in words]
    is_of_firm = is_firm(" ".join(word[0] for word in words)) or re.match(r" (?:and|&) [A-Z]", rest)
    if rest and True in common[2:] and not any(common[:2]):
        words, common = words[: common.index(True)], [False]
    # Where a name is expected, "Mary Book" is one, and "Deleted User" is not.
    if not words or is_of_firm or (common[0] if sure else any(common)):
        return None
    is_enough = len(words) > 1 or (sure and len(words[0][0]) > 1 and not re.match(r" [a-z]|-?\d", rest))
    return start + words[-1].end() if is_enough else None


def is_firm(text: str) -> bool:
    return any(word.rstrip(".,") in _FIRM for word in text.lower().split())


def is_wording(text: str) -> bool:
    """Whether it reads as a label, a heading or a button."""
    if re.search(r"[\d@]", text) or len(text) > 30:
        return False
    if topic_of(text):
        return True
    words = re.findall("[A-Za-z]+", text)
    return any(map(is_common, words)) if words else bool(NO_HAN_NAME.search(text)) and len(text) <= 6


def is_common(word: str) -> bool:
    word = word.lower().rstrip(".…")
    forms = {word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)}
    return word not in _SURNAMES_TOO and bool(forms & _NO_NAME or _NO_NAME_ENDING.fullmatch(word))


_ADDRESSED = re.compile(rf"\b(?:(?:Dear|Hi|Hello),? )?(?={_TITLE})|\b(?:Dear|Hi|Hello),? |尊敬的|亲爱的")
_BEFORE_CONTACT = re.compile(
    rf"(?<![\w'-])(?={_PART}(?: {_PART}){{1,2}} ?<\S+@|{HAN}{{2,3}}[ ,(]{{0,2}}1[3-9]\d[ -]?[\d*]{{4}})"
)
_HONOURED = re.compile(rf"[{SURNAMES}]{HAN}{{0,2}}?(?=先生|女士|小姐)")


def names_in(text: str) -> list[tuple[int, int]]:
    """Those with no label: after a greeting or a title, or before an email or a mobile number."""
    starts = [(each.end(), True) for each in _ADDRESSED.finditer(text)]
    starts += [(each.end(), False) for each in _BEFORE_CONTACT.finditer(text)]
    spans = [(start, end) for start, sure in starts if (end := name_at(text, start, sure=sure))]
    return spans + [each.span() for each in _HONOURED.finditer(text)]
