"""Files in an S3-compatible bucket, which several hosts can share."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from handraise.store.blobs.files import StorageSettings, StoredFile
from handraise.util.proxies import proxy_for


def _proxies(settings: StorageSettings) -> dict[str, str]:
    region = f".{settings.region}" if settings.region else ""
    proxy = proxy_for(settings.endpoint_url or f"https://{settings.bucket}.s3{region}.amazonaws.com")
    if proxy and proxy.startswith("socks"):
        advice = (
            "boto3 cannot use a SOCKS proxy. Set an HTTP one in https_proxy, or list the store in no_proxy."
        )
        raise OSError(errno.EIO, advice, f"s3://{settings.bucket}")
    return {"http": proxy, "https": proxy} if proxy else {}


class Bucket:
    def __init__(self, settings: StorageSettings) -> None:
        self._bucket = settings.bucket
        self._prefix = f"{settings.prefix.strip('/')}/".lstrip("/")
        config = Config(
            connect_timeout=3,
            read_timeout=20,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=32,
            proxies=_proxies(settings),
            s3={"addressing_style": settings.addressing},
            # Many S3-compatible stores refuse the checksum trailers that boto3 would add.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with self._as_os_error(""):
            self._client = boto3.Session().client(
                "s3",
                endpoint_url=settings.endpoint_url,
                region_name=settings.region,
                aws_access_key_id=settings.access_key.get_secret_value() if settings.access_key else None,
                aws_secret_access_key=settings.secret_key.get_secret_value() if settings.secret_key else None,
                config=config,
            )

    def put(self, name: str, data: bytes) -> None:
        with self._as_os_error(name):
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data)

    def get(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), self._as_os_error(name):
            return self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"].read()
        return None

    def modified(self, name: str) -> float | None:
        with suppress(FileNotFoundError), self._as_os_error(name):
            head = self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)
            return head["LastModified"].timestamp()
        return None

    def delete(self, name: str) -> None:
        with self._as_os_error(name):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    def under(self, folder: str, after: str = "") -> Iterator[StoredFile]:
        start = f"{self._prefix}{folder}/"
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=start, StartAfter=self._prefix + after if after else ""
        )
        with self._as_os_error(folder):
            for page in pages:
                for each in page.get("Contents", []):
                    yield StoredFile(each["Key"].removeprefix(self._prefix), each["LastModified"].timestamp())

    @contextmanager
    def _as_os_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ClientError, BotoCoreError) as error:
            code = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None
            raise OSError(
                errno.ENOENT if code in ("NoSuchKey", "404") else errno.EIO,
                f"{str(error).rstrip('.')}. Check `storage:` in the config.",
                f"s3://{self._bucket}/{self._prefix}{name}",
            ) from None
