"""The few sentences that the guard and the record say to people themselves."""

from handraise.core.language import Locale

_CHINESE = {
    "Window": "窗口",
    "Asked again": "再次询问的原因",
    "The screen changed after the answer.": "答复之后屏幕发生了变化。",
    "Another window or page came to the front.": "前台的窗口或页面变了。",
    "A person pointed at another element.": "有人指出了另一个元素。",
    "Failed {count} times: {title}": "已失败 {count} 次：{title}",
    "Try again": "再试一次",
    "I did it by hand": "我已手动完成",
    "Give up on it": "放弃这一步",
    "Carry on: it is harmless, or I dealt with it": "继续：无影响或我已处理",
    "Press “{label}”": "点击“{label}”",
    "(secret)": "（保密）",
    "Recognised “{label}” from memory": "凭记忆认出“{label}”",
    "Click this?": "点击这里？",
    "Double-click this?": "双击这里？",
    "Right-click this?": "右键点击这里？",
    "Type this?": "输入这些内容？",
    "Press these keys?": "按下这些键？",
    "Scroll here?": "在这里滚动？",
    "Drag this?": "拖动它？",
    "Undo this?": "撤销这一步？",
    "Task record": "任务记录",
    "Started": "开始于",
    "Unfinished": "未结束",
    "Succeeded": "成功",
    "Failed": "失败",
    "Not scanned for personal data": "未扫描个人信息",
    "a rule": "规则",
    "Choice": "选择",
    "Note": "备注",
    "Correction": "更正",
    "Reasoning": "理由",
    "Undo": "撤销",
    "approved": "已批准",
    "answered": "已答复",
    "rejected": "已拒绝",
    "returned": "已退回",
    "skipped": "已跳过",
    "expired": "已过期",
    "cancelled": "已撤回",
    "Done": "已执行",
    "Not done": "未完成",
}


def say(locale: Locale, sentence: str, /, **values: object) -> str:
    return (_CHINESE.get(sentence, sentence) if locale == "zh-CN" else sentence).format(**values)
