"""The few sentences that only DingTalk needs."""

from handraise.core.language import Locale

WHOLE_ABOVE = "The whole request is above, marked {mark}. Read it before you answer."
NO_BUTTONS = "This message has no buttons. Answer by typing; in a group, @-mention the robot."
NO_FORM = "DingTalk cannot show this form. Type your answer, or use the request's page."
FORM_IS_OPEN = "The form is already in the chat, below the request."
LEFT_OUT = "Too long to change here: {labels}."
CLOSED = "Closed"

_CHINESE = {
    WHOLE_ABOVE: "完整内容见上方标有 {mark} 的消息，请读完再答复。",
    NO_BUTTONS: "此消息没有按钮，请直接输入答复；在群里请 @ 机器人。",
    NO_FORM: "钉钉无法显示此表单。请直接输入答复，或到请求页面处理。",
    FORM_IS_OPEN: "表单已在会话中，位于该请求下方。",
    LEFT_OUT: "以下内容过长，无法在此修改：{labels}。",
    CLOSED: "已结束",
}


def say(locale: Locale, sentence: str, **values: str) -> str:
    return (_CHINESE[sentence] if locale == "zh-CN" else sentence).format(**values)
