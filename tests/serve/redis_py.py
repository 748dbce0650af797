"""What an application does with redis-py, against the Unix socket that is named."""

import sys

import redis

for protocol in (2, 3):
    client = redis.Redis(unix_socket_path=sys.argv[1], password="secret", db=protocol, protocol=protocol)
    assert client.ping() and client.set("key", b"\x00\xff", ex=100) and client.get("key") == b"\x00\xff"
    assert client.hset("hash", mapping={"a": 1}) == 1 and client.hgetall("hash") == {b"a": b"1"}
    assert client.zadd("ranks", {"a": 0.1}) == 1 and client.zscore("ranks", "a") == 0.1
    assert client.sadd("set", "a") == 1 and client.smembers("set") == {b"a"}
    with client.pipeline() as pipeline:
        pipeline.watch("count")
        pipeline.multi()
        assert pipeline.incr("count").incrbyfloat("count", 0.5).execute() == [1, 1.5]
    with client.pipeline(transaction=False) as pipeline:
        # Far more than the socket holds in either direction, and nothing is read until all is sent.
        for number in range(3000):
            pipeline.getset("large", str(number) * 1000)
        assert pipeline.execute()[-1] == b"2998" * 1000
    assert len(set(client.scan_iter(count=2))) == client.info()[f"db{protocol}"]["keys"] == 6
    assert client.config_set("maxmemory-policy", "sieve") and client.info("memory")["maxmemory_policy"] == "sieve"
    assert client.client_info()["db"] == protocol and client.client_list() and client.memory_usage("key") > 0
    assert client.command()["get"]["arity"] == 2 and client.module_list() == [] and client.lastsave()
    print(protocol, "ok")
