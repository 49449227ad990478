"""Files that usually hold secrets, and files that run by themselves or on another machine."""

import re

_SECRETS = re.compile(
    r"""/(?: \.env(?:rc|\..+)? | [^/]+\.(?:env|pem|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate)
          | id_(?:rsa|dsa|ecdsa|ed25519)
          | \.(?:npmrc|pypirc|netrc|boto|s3cfg|pgpass|htpasswd|git-credentials|dev\.vars)
          | \.?(?:secrets?|credentials?)(?:\.(?:json|ya?ml|toml|ini|txt))? | service.?account[^/]*\.json
          | kubeconfig | handraise\.ya?ml | \.(?:bash|zsh)_history | \.vault-token )$
      | ^/proc/.+/environ$ | ^/etc/g?shadow | /\.config/(?:gh|gcloud|handraise)(?:/|$) | /\.codex/auth\.json$
      | /\.(?:ssh|aws|gnupg|kube|azure|handraise|secrets)(?:/|$) | /\.docker/config\.json$""",
    re.IGNORECASE | re.VERBOSE,
)
_TEMPLATE = re.compile(r"[._-](?:example|sample|template|dist)(?:\.\w+)?$", re.IGNORECASE)
_RUNS_ITSELF = re.compile(
    r"""/\.(?:git|husky|githooks|circleci|buildkite|devcontainer|vscode|idea|cursor|opencode|qwen)(?:/|$)
      | /\.github/(?:workflows|actions|hooks)/
      | /(?: \.mcp\.json | \.gitlab-ci\.ya?ml | \.travis\.yml | \.?lefthook\.ya?ml
           | \.pre-commit-config\.ya?ml
           | \.git(?:modules|attributes) | \.?mise\.toml | \.yarnrc(?:\.yml)? | opencode\.jsonc? | Jenkinsfile
           | (?:azure|bitbucket)-pipelines\.ya?ml | CODEOWNERS | sitecustomize\.py | [^/]+\.pth )$""",
    re.IGNORECASE | re.VERBOSE,
)


def holds_secrets(path: str) -> bool:
    return bool(_SECRETS.search(path)) and not _TEMPLATE.search(path)


def runs_by_itself(path: str) -> bool:
    return bool(_RUNS_ITSELF.search(path))
