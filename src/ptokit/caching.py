"""`cache` and `cached_property` for the `ptoas` path, where importing `functools` would add a twelfth to a call."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cache, cached_property
else:

    def cache(function):
        results = {}

        def cached(*arguments):
            if arguments not in results:
                results[arguments] = function(*arguments)
            return results[arguments]

        return cached

    class cached_property:
        def __init__(self, compute):
            self.compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance, owner):
            if instance is None:
                return self
            value = instance.__dict__[self.compute.__name__] = self.compute(instance)
            return value


__all__ = ["cache", "cached_property"]
