display_information:
  name: afkswitch
  description: Questions and milestones from your coding agents
features:
  bot_user:
    display_name: afkswitch
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot: ["chat:write", "im:history", "im:write", "reactions:write"]
settings:
  socket_mode_enabled: false
  token_rotation_enabled: false
