"""Files that usually hold secrets, and files that run by themselves or on another machine."""

import re
from pathlib import Path

_SECRETS = re.compile(
    r"""/(?: \.env(?:rc|\..+)? | [^/]+\.(?:env|pem|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate)
          | id_(?:rsa|dsa|ecdsa|ed25519) | \.(?:npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials|dev\.vars)
          | \.?(?:secrets?|credentials?)(?:\.(?:json|ya?ml|toml|ini|txt))? | service.?account[^/]*\.json
          | kubeconfig | handraise\.ya?ml )$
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


def holds_secrets(path: Path) -> bool:
    return bool(_SECRETS.search(path.as_posix())) and not _TEMPLATE.search(path.name)


def runs_by_itself(path: Path) -> bool:
    return bool(_RUNS_ITSELF.search(path.as_posix()))
