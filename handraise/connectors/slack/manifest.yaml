# Paste this at https://api.slack.com/apps → Create New App → From a manifest.
# It uses Socket Mode, which needs no public URL. docs/guides/slack.md shows what to change for HTTP.
display_information:
  name: Handraise
  description: Approve what your agents want to do
  background_color: "#1f2937"
features:
  bot_user:
    display_name: Handraise
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /handraise
      description: List what waits for you, or answer a request
      usage_hint: "[approve CODE | reject CODE why]"
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:write
      - usergroups:read
      - users:read
      - users:read.email
settings:
  socket_mode_enabled: true
  token_rotation_enabled: false
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
