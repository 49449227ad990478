"""Slack's Web API methods. A method's signature is the list of arguments that it accepts."""

import json
import re
import time
from dataclasses import dataclass

from tests.fakes.slack import blockkit
from tests.fakes.slack.screen import Posted, View

SCOPES = {
    "auth.test": None,
    "auth.teams.list": None,
    "apps.connections.open": None,
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.delete": "chat:write",
    "chat.postEphemeral": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "channels:history",
    "conversations.info": "channels:read",
    "views.open": None,
    "views.update": None,
    "views.publish": None,
    "users.lookupByEmail": "users:read.email",
    "users.info": "users:read",
    "users.list": "users:read",
    "usergroups.users.list": "usergroups:read",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
}


class Refusal(Exception):
    def __init__(self, error, **more):
        self.body = {"ok": False, "error": error, **more}


@dataclass
class File:
    length: int
    refusals_left: int
    data: bytes | None = None
    completed: bool = False


class WebApi:
    def __init__(self, slack):
        self.slack = slack

    def auth_test(self):
        slack = self.slack
        return {"team": "Example", "user": "handraise", "team_id": slack.TEAM, "user_id": slack.BOT_USER} | {
            "bot_id": slack.BOT_ID,
            "is_enterprise_install": bool(slack.grid),
        }

    def apps_connections_open(self):
        ticket = self.slack.next_id("T")
        self.slack.tickets.add(ticket)
        return {"url": f"{self.slack.socket_url}/link/?ticket={ticket}"}

    def chat_postMessage(self, channel, text="", blocks=None, thread_ts=None, metadata=None, **flags):
        self._only(flags, "parse mrkdwn unfurl_links unfurl_media reply_broadcast link_names")
        self._check_sharing(found := self._joined(channel), blocks)
        self.check_message(text, blocks)
        if thread_ts and "refuses_threads" in found:
            raise Refusal(found["refuses_threads"])
        if thread_ts:
            self._message(channel, thread_ts, "thread_not_found")
        content = {"text": text[:40_000], "blocks": blocks, "thread_ts": thread_ts, **flags}
        # Slack drops bad metadata with only a warning.
        if metadata and re.fullmatch(r"[\w-]+", metadata["event_type"]) and "event_payload" in metadata:
            content["metadata"] = metadata
        message = Posted(self.slack, content, channel)
        self.slack.messages.append(message)
        return {"channel": channel, "ts": message.ts, "message": message.wire()}

    def chat_update(self, channel, ts, text="", blocks=None, parse="client"):
        self._check_sharing(self._joined(channel), blocks)
        message = self._message(channel, ts, "message_not_found")
        if len(blockkit.stored(text)) > 4000:
            raise Refusal("msg_too_long")
        self.check_message(text, blocks)
        message.content = message.content | {"text": text, "blocks": blocks, "parse": parse}
        message.edits += 1
        return {"channel": channel, "ts": ts}

    def chat_delete(self, channel, ts):
        self._joined(channel)
        self.slack.messages.remove(self._message(channel, ts, "message_not_found"))
        return {"channel": channel, "ts": ts}

    def chat_postEphemeral(self, channel, user, text="", blocks=None, thread_ts=None, parse="none"):
        if user not in self._joined(channel)["members"]:
            raise Refusal("user_not_in_channel")
        self.check_message(text, blocks)
        content = {"text": text, "blocks": blocks, "thread_ts": thread_ts, "parse": parse}
        self.slack.messages.append(message := Posted(self.slack, content, channel, only_for=user))
        return {"message_ts": message.ts}

    def conversations_open(self, users):
        if self._user(users)["deleted"]:
            raise Refusal("user_disabled")
        return {"channel": {"id": self.slack.dm(users)}}

    def conversations_history(self, channel, oldest=0, limit=100, cursor=0, include_all_metadata="0"):
        self._joined(channel)
        if int(limit) > 999:
            raise Refusal("invalid_arguments")
        found = [
            message.wire(metadata=include_all_metadata in ("1", "true"))
            for message in reversed(self.slack.messages)
            if message.channel == channel and message.in_channel_view and not message.only_for
            if float(message.ts) > float(oldest)
        ]
        end = int(cursor) + min(int(limit), self.slack.page_size)
        more = {"response_metadata": {"next_cursor": str(end)}} if end < len(found) else {}
        return {"messages": found[int(cursor) : end], "has_more": bool(more), **more}

    def conversations_info(self, channel):
        if channel not in self.slack.channels:
            raise Refusal("channel_not_found")
        return {"channel": {k: v for k, v in self.slack.channels[channel].items() if k != "members"}}

    def views_open(self, trigger_id, view):
        trigger = self.slack.triggers.get(trigger_id)
        if trigger is None:
            raise Refusal("invalid_trigger_id")
        if trigger.modal:
            raise Refusal("exchanged_trigger_id")
        if time.monotonic() - trigger.at > self.slack.patience:
            raise Refusal("expired_trigger_id")
        self._check_view(view, "modal")
        modal = View(self.slack, view, trigger.account)
        self.slack.modals.append(modal)
        trigger.modal = modal
        return {"view": modal.wire()}

    def views_update(self, view_id, view):
        modal = next((modal for modal in self.slack.modals if modal.id == view_id and modal.is_open), None)
        if modal is None:
            raise Refusal("not_found")
        self._check_view(view, "modal")
        modal.content = view
        return {"view": modal.wire()}

    def views_publish(self, user_id, view):
        self._user(user_id)
        self._check_view(view, "home")
        home = self.slack.homes.setdefault(user_id, View(self.slack, view, user_id))
        home.content = view
        return {"view": home.wire()}

    def users_lookupByEmail(self, email):
        for user in self.slack.users.values():
            if (user["profile"].get("email") or "").lower() == email.lower() and not user["deleted"]:
                return {"user": user}
        raise Refusal("users_not_found")

    def users_info(self, user):
        return {"user": self._user(user)}

    def auth_teams_list(self, limit, cursor=None):
        return {"teams": [{"id": each, "name": each} for each in self.slack.grid]}

    def _in_team(self, team_id, ids):
        if self.slack.grid and team_id is None:
            raise Refusal("missing_argument")
        return [each for each in ids if not self.slack.grid or each in self.slack.grid[team_id]]

    def users_list(self, limit, cursor=0, team_id=None):
        if int(limit) > 1000:
            raise Refusal("invalid_arguments")
        users = [self.slack.users[each] for each in self._in_team(team_id, self.slack.users)]
        end = int(cursor) + min(int(limit), self.slack.page_size)
        more = str(end) if end < len(users) else ""
        return {"members": users[int(cursor) : end], "response_metadata": {"next_cursor": more}}

    def usergroups_users_list(self, usergroup, team_id=None):
        if usergroup not in self._in_team(team_id, self.slack.user_groups):
            raise Refusal("no_such_subteam")
        return {"users": self.slack.user_groups[usergroup]}

    def files_getUploadURLExternal(self, filename, length, alt_txt=None):
        file_id = self.slack.next_id("F")
        self.slack.files[file_id] = File(int(length), self.slack.file_refusals)
        return {"file_id": file_id, "upload_url": f"{self.slack.url}/upload/{file_id}"}

    def files_completeUploadExternal(self, files):
        # No channel_id is accepted: that would share the screenshot beyond its card.
        listed = json.loads(files)
        for entry in listed:
            file = self.slack.files.get(entry["id"])
            if file is None or file.completed or len(file.data or b"") != file.length:
                raise Refusal("file_not_found")
            file.completed = True
        return {"files": [{"id": entry["id"], "mimetype": ""} for entry in listed]}

    def check_message(self, text, blocks):
        if not text and not blocks:
            raise Refusal("no_text")
        if blocks:
            self._check("invalid_blocks", blockkit.check_blocks, blocks)
            if len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) > 11_000:
                raise Refusal("msg_blocks_too_long")
            self._check_files("invalid_blocks", blocks)

    def _check_sharing(self, channel, blocks):
        if channel.get("bans_files") and any(block["type"] == "image" for block in blocks or []):
            raise Refusal("slack_connect_file_link_sharing_blocked")

    def _check_view(self, view, kind):
        self._check(
            "invalid_arguments", lambda _: blockkit.need(view["type"] == kind, f"must be {kind}"), view
        )
        self._check("invalid_arguments", blockkit.check_view, view)
        self._check_files("invalid_arguments", view["blocks"])

    def _check(self, code, check, value):
        try:
            check(value)
        except blockkit.Invalid as error:
            self.slack.violations.append(str(error))
            raise _invalid(code, str(error)) from None

    def _check_files(self, code, blocks):
        for n, block in enumerate(blocks):
            if block["type"] == "image":
                file = self.slack.files.get(block["slack_file"]["id"])
                if file and file.completed and file.data.startswith(b"\x89PNG"):
                    if not file.refusals_left:
                        continue
                    file.refusals_left -= 1
                raise _invalid(code, f"invalid slack file [json-pointer:/blocks/{n}/slack_file]")

    def _only(self, flags, known):
        self._check("invalid_arguments", lambda _: blockkit.shape(flags, "", known), flags)

    def _joined(self, channel):
        found = self.slack.channels.get(channel)
        if found is None:
            raise Refusal("channel_not_found")
        if found["is_archived"]:
            raise Refusal("is_archived")
        if not found["is_member"]:
            raise Refusal("not_in_channel")
        return found

    def _message(self, channel, ts, error):
        for message in self.slack.messages:
            if (message.channel, message.ts) == (channel, ts) and not message.only_for:
                return message
        raise Refusal(error)

    def _user(self, account):
        if account not in self.slack.users:
            raise Refusal("user_not_found")
        return self.slack.users[account]


def _invalid(code, why):
    return Refusal(code, errors=[why], response_metadata={"messages": [f"[ERROR] {why}"]})
